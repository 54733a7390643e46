import argparse
import contextlib
import dataclasses
import json
from typing import Any

from knn_milter.cli.claims import when
from knn_milter.cli.output import FAILED, add_json, complain, complain_of_refusal, print_table
from knn_milter.config import Config
from knn_milter.store import Store

_MANY = 100  # expired examples, which even a quiet night mentions


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--engine", choices=("local", "spark"), help="instead of the setting nightly.engine")
    parser.add_argument("--dry-run", action="store_true", help="change nothing")
    parser.add_argument(
        "--force", action="store_true", help="publish even if the new model tests worse, and believe the clock"
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing on success")
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.nightly.fit import TooFewExamples
    from knn_milter.nightly.job import maintain

    if args.engine:
        config = dataclasses.replace(config, nightly=dataclasses.replace(config.nightly, engine=args.engine))
    with Store(config.state_dir, readonly=args.dry_run) as store, contextlib.ExitStack() as locks:
        if not args.dry_run:
            locks.enter_context(store.maintaining())
            locks.enter_context(store.modelling())
            store.migrate()
        try:
            summary = maintain(config, store, args.dry_run, args.force)
        except TooFewExamples as why:
            if args.json:
                print(json.dumps({"generation": None, "why": str(why)}))
            complain(f"nothing was published: {why}; teach it more with `learn`")
            return FAILED if any(store.counts()) else 0  # a new site's timer should not fail before anyone has begun
    if args.json:
        print(json.dumps(summary))
    elif not args.quiet:
        _print(summary, args.dry_run)
    elif summary["generation"] and summary["expired"] >= _MANY:
        complain(_expiry(summary))
    complain_of_refusal("" if summary["gate"]["passed"] else summary["gate"]["why"])
    if days := summary["clock_jump_days"]:
        complain(
            f"the clock is {days} days past the last night, so nothing expired by age; "
            "correct it, or confirm it with `maintain --force`"
        )
    return 0


def _expiry(summary: dict[str, Any]) -> str:
    expiry = summary["expiry"]
    return (
        f"nightly.retention {'removed' if summary['generation'] else 'would remove'} {expiry['spam']} spam and "
        f"{expiry['ham']} ham, learned from {when(expiry['first_learned'])} to {when(expiry['last_learned'])}"
    )


def _print(summary: dict[str, Any], dry_run: bool) -> None:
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
        "\n{examples} examples ({expired} more expired, {doubtful_labels} left out as mislabelled, "
        "{set_aside} of users' set aside), "
        "{references} references, theta {theta:.3f}.".format(**summary)
    )
    if summary["expired"]:
        print(f"The setting {_expiry(summary)}.")
    gate = summary["gate"]
    if "messages" in gate:
        now, before = 100 * gate["misranked"], 100 * gate["misranked_before"]
        print(f"On {gate['messages']} recent messages 1-AUC is {now:.4f}%, against {before:.4f}% before.")
        errors = (
            "{ham_flagged} ham flagged and {spam_missed} spam missed".format(**gate[key])
            for key in ("errors", "errors_before")
        )
        print("At theta it has {}, against {}.".format(*errors))
    outcome = f"Published generation {summary['generation']}" if summary["generation"] else "Not published"
    print(f"{outcome}: {gate['why']}{'. This was a dry run' if dry_run else ''}.")
