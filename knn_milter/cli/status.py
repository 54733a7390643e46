import argparse
import json
from typing import Any

from knn_milter.cli.claims import label, when, who
from knn_milter.cli.output import add_json as add_arguments
from knn_milter.cli.output import plain, print_table
from knn_milter.config import Config
from knn_milter.reporters import Reporter
from knn_milter.store import Store
from knn_milter.suspects import set_aside

__all__ = ["add_arguments", "run"]

_REPORTERS_SHOWN = 10


def run(args: argparse.Namespace, config: Config) -> int:
    with Store(config.state_dir, readonly=True) as store:
        (spam, ham), summaries, head = store.counts(), store.summaries(), store.head()
        suspects = set_aside(config, store)
        reporters = [_fields(each, each.user in suspects) for each in store.reporters()]
    summary = next((each for each in summaries if each["generation"] == head.generation), {})
    model = {
        "generation": head.generation,
        "references": summary.get("references", 0),
        "trained": bool(summary.get("examples")),
        "theta": config.model.theta or summary.get("theta"),
        "published": summary.get("published"),
        "changes_since": head.change - summary.get("change", 0),
        "retired_rules": [row["name"] for row in summary.get("rules", ()) if row["retired"]],
    }
    kept = [each["generation"] for each in summaries]
    if args.json:
        facts = {"state_dir": str(config.state_dir), "examples": {"spam": spam, "ham": ham}, "model": model}
        print(json.dumps(facts | {"generations": kept, "reporters": reporters, "set_aside": sorted(suspects)}))
        return 0
    print(f"store        {plain(config.state_dir)}\nexamples     {spam} spam, {ham} ham")
    if model["trained"]:
        _print_model(model, len(summary["rules"]), kept)
    else:
        print(f"model        untrained: it takes {config.model.min_examples} examples of each class")
    if suspects:
        print(f"set aside    {plain(', '.join(sorted(suspects)))}; `audit --user` lists their reports")
    _print_reporters(reporters)
    return 0


def _print_model(model: dict[str, Any], rules: int, kept: list[int]) -> None:
    line = "model        generation {generation} of {0}, {references} references, theta {theta:.3f}"
    print(line.format(when(model["published"]), **model))
    print(f"since then   {model['changes_since']} changes to the examples, all in force")
    print(f"rules        {rules - len(model['retired_rules'])} run, {len(model['retired_rules'])} retired")
    print(f"generations  {', '.join(map(str, kept))}")


def _fields(reporter: Reporter, is_set_aside: bool) -> dict[str, Any]:
    latest = {"time": reporter.last_at, "label": label(reporter.last_spam), "id": reporter.last_id}
    return {
        "user": reporter.user or None,
        "spam": reporter.spam,
        "ham": reporter.ham,
        "imports": reporter.imports,
        "latest": latest if reporter.last_id else None,
        "set_aside": is_set_aside,
    }


def _print_reporters(reporters: list[dict[str, Any]]) -> None:
    """Those who are set aside, and the latest of the others."""
    shown = [each for at, each in enumerate(reporters) if at < _REPORTERS_SHOWN or each["set_aside"]]
    rows = []
    for each in shown:
        name, latest = who(each["user"]) + " (set aside)" * each["set_aside"], each["latest"]
        last = f"{when(latest['time'])}  {latest['label']:4}  {latest['id']}" if latest else ""
        rows.append((name, each["spam"], each["ham"], last))
    if rows:
        print()
        print_table(["reports by ", "spam", "ham", "latest "], rows)
    if len(shown) < len(reporters):
        print(f"and {len(reporters) - len(shown)} more; --json lists all")
