import argparse
import contextlib
import dataclasses
import json
import sys
from typing import Any

from knn_milter.cli.output import add_json, complain, print_table
from knn_milter.config import Config
from knn_milter.store import Store


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=("local", "spark"), help="instead of the setting nightly.engine")
    parser.add_argument("--dry-run", action="store_true", help="change nothing")
    parser.add_argument("--force", action="store_true", help="publish even if the new model tests worse")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing on success")
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.nightly.job import maintain

    if args.engine:
        config = dataclasses.replace(config, nightly=dataclasses.replace(config.nightly, engine=args.engine))
    with Store(config.state_dir, readonly=args.dry_run) as store, contextlib.ExitStack() as locks:
        if not args.dry_run:
            locks.enter_context(store.maintaining())
            locks.enter_context(store.modelling())
            store.migrate()
        if why := config.model.shortfall(*store.counts()):  # a new site's timer should not fail every night
            if not args.quiet:
                print(json.dumps({"generation": None, "why": why}) if args.json else f"Nothing published: {why}.")
            return 0
        summary = maintain(config, store, args.dry_run, args.force)
    if args.json:
        print(json.dumps(summary))
    elif not args.quiet:
        _print(summary)
    if not summary["gate"]["passed"]:
        sys.stdout.flush()
        complain("the new model tested worse and was not published; `audit` lists doubtful labels, --force overrides")
    return 0


def _print(summary: dict[str, Any]) -> None:
    print_table(
        ["rule ", "spam", "ham", "S/O", "gain", "µs", "value", "fate "],
        [
            (
                row["name"], row["spam_hits"], row["ham_hits"], f"{row['s_o']:.3f}", f"{row['gain']:.5f}",
                f"{row['cost_us']:.2f}", f"{row['value']:.4f}",
                ("retired" if row["retired"] else "kept") + (row["why"] and f": {row['why']}"),
            )
            for row in sorted(summary["rules"], key=lambda row: -row["value"])
        ],
    )  # fmt: skip
    print(f"\nNewly retired: {', '.join(summary['newly_retired']) or 'none'}.")
    print(f"Back in use: {', '.join(summary['restored']) or 'none'}.")
    dropped = [f"{row['name']} ({row['why']})" for row in summary["attributes"] if row["dropped"]]
    print(f"Attributes dropped: {', '.join(dropped) or 'none'}.")
    print("Hashed features dropped: {dropped} of {seen}.\n".format(**summary["hashed_features"]))
    print_table(
        ["last alpha", "references", "held-out 1-AUC %"],
        [
            (row["alpha"] or "none", row["references"], f"{100 * row['misranked']:.4f}")
            for row in summary["condensation"]
        ],
    )
    print(
        "\n{examples} examples ({expired} more expired, {doubtful_labels} left out as mislabelled), "
        "{references} references, theta {theta:.3f}.".format(**summary)
    )
    gate = summary["gate"]
    if "messages" in gate:
        now, before = 100 * gate["misranked"], 100 * gate["misranked_before"]
        print(f"On {gate['messages']} recent messages 1-AUC is {now:.4f}%, against {before:.4f}% before.")
    outcome = f"Published generation {summary['generation']}" if summary["generation"] else "Not published"
    print(
        f"{outcome}: {gate['why']}{'' if summary['generation'] or not gate['passed'] else ', but this is a dry run'}."
    )
