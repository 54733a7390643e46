import argparse

from knn_milter.cli.claims import who
from knn_milter.cli.output import add_json, print_json, print_table
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.service.cluster_status import ClusterStatus, NodeStatus
from knn_milter.service.status import ReporterStatus, Status, status
from knn_milter.text import plain, when

_REPORTERS_SHOWN = 10
_MEANING = {
    "on": "{0.references} references vote, with a share of {0.share}",
    "waiting": "the encoder is in {0.folder}, and votes once `maintain` has fitted a model with it",
    "missing": "no encoder in {0.folder}, so more spam is missed; run `knn-milter fetch-model`",
    "off": "off, by meaning.enabled",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    with open_store(config, readonly=True) as store:
        site = status(config, store)
    if args.json:
        print_json(site)
        return 0
    print(f"store        {plain(site.state_dir)}\nexamples     {site.examples.spam} spam, {site.examples.ham} ham")
    if site.model.trained:
        _print_model(site)
    else:
        print(f"model        untrained: it takes {config.model.min_examples} examples of each class")
    print(f"meaning      {plain(_MEANING[site.meaning.state].format(site.meaning))}")
    if site.set_aside:
        print(f"set aside    {plain(', '.join(site.set_aside))}; `audit --user` lists their reports")
    if site.cluster:
        _print_cluster(site.cluster)
    _print_reporters(site.reporters)
    return 0


def _print_model(site: Status) -> None:
    model, retired = site.model, len(site.model.retired_rules)
    print(
        f"model        generation {model.generation} of {when(model.published)}, {model.references} references, "
        f"theta {model.theta:.3f}"
    )
    print(f"since then   {model.changes_since} changes to the examples, all in force")
    print(f"rules        {model.rules - retired} run, {retired} retired")
    print(f"generations  {', '.join(map(str, site.generations))}")


def _print_cluster(cluster: ClusterStatus) -> None:
    behind = f"{cluster.commits_behind} commits behind" if cluster.commits_behind else "up to date"
    print(f"cluster      {plain(cluster.database)}\nthis node    {plain(cluster.trouble or behind)}")
    if cluster.reports_waiting:
        print(f"waiting      {cluster.reports_waiting} reports, until the database takes them")
    if cluster.nodes:
        print()
        print_table(
            ["node ", "id ", "release ", "heard from", "behind", "waiting", "notes "], map(_node, cluster.nodes)
        )


def _node(node: NodeStatus) -> tuple[object, ...]:
    notes = {"this one": node.is_this_one, "other settings": not node.has_same_settings, "erasing": node.owes_erasure}
    heard, noted = f"{node.silent_seconds:.0f} s ago", ", ".join(note for note, holds in notes.items() if holds)
    return node.name, node.id, node.release, heard, node.commits_behind, node.reports_waiting, noted


def _print_reporters(reporters: list[ReporterStatus]) -> None:
    """Those who are set aside, and the latest of the others."""
    shown = [each for at, each in enumerate(reporters) if at < _REPORTERS_SHOWN or each.set_aside]
    if shown:
        print()
        print_table(["reports by ", "spam", "ham", "latest "], map(_row, shown))
    if len(shown) < len(reporters):
        print(f"and {len(reporters) - len(shown)} more; --json lists all")


def _row(reporter: ReporterStatus) -> tuple[str, int, int, str]:
    name = f"{who(reporter.user)} (set aside)" if reporter.set_aside else who(reporter.user)
    latest = reporter.latest
    return name, reporter.spam, reporter.ham, f"{when(latest.time)}  {latest.label:4}  {latest.id}" if latest else ""
