import argparse
import dataclasses

from knn_milter.cli.output import FAILED, add_json, complain, complain_of_refusal, print_json, print_table
from knn_milter.cluster import open_store
from knn_milter.config import Config
from knn_milter.errors import TooFewExamples
from knn_milter.model.summary import Gate, RuleWorth, Summary
from knn_milter.text import when

_MANY = 100  # expired examples, which even a quiet night mentions
_DONE = "the cluster has had its night"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--engine", choices=("local", "spark", "mapreduce"), help="instead of the setting nightly.engine"
    )
    parser.add_argument("--dry-run", action="store_true", help="change nothing")
    parser.add_argument(
        "--force", action="store_true", help="publish even if the new model tests worse, and believe the clock"
    )
    parser.add_argument("--if-due", action="store_true", help="in a cluster, only if no node has in the last 12 hours")
    parser.add_argument("-q", "--quiet", action="store_true", help="print nothing on success")
    add_json(parser)


def run(args: argparse.Namespace, config: Config) -> int:
    from knn_milter.service.maintain import maintain, maintain_if_due

    if args.engine:
        config = dataclasses.replace(config, nightly=dataclasses.replace(config.nightly, engine=args.engine))
    with open_store(config, readonly=args.dry_run) as store:
        try:
            if args.if_due and not args.dry_run:
                summary = maintain_if_due(config, store, args.force)
            else:
                summary = maintain(config, store, args.dry_run, args.force)
        except TooFewExamples as why:
            if args.json:
                print_json({"generation": None, "why": str(why)})
            complain(f"nothing was published: {why}; teach it more with `learn`")
            return FAILED if any(store.counts()) else 0  # a new site's timer should not fail before anyone has begun
    if summary is None:
        if args.json:
            print_json({"generation": None, "why": _DONE})
        elif not args.quiet:
            print(f"Nothing to do: {_DONE}.")
        return 0
    if args.json:
        print_json(summary)
    elif not args.quiet:
        _print_pruning(summary)
        _print_outcome(summary, args.dry_run)
    elif summary.generation and summary.expired >= _MANY:
        complain(_expiry(summary))
    complain_of_refusal("" if summary.gate.passed else summary.gate.why)
    if summary.clock_jump_days:
        complain(
            f"the clock is {summary.clock_jump_days} days past the last night, so nothing expired by age; "
            "correct it, or confirm it with `maintain --force`"
        )
    return 0


def _expiry(summary: Summary) -> str:
    expiry = summary.expiry
    return (
        f"nightly.retention {'removed' if summary.generation else 'would remove'} {expiry.spam} spam and "
        f"{expiry.ham} ham, learned from {when(expiry.first_learned)} to {when(expiry.last_learned)}"
    )


def _rule_row(rule: RuleWorth) -> tuple[object, ...]:
    figures = f"{rule.s_o:.3f}", f"{rule.gain:.5f}", f"{rule.cost_us:.2f}", f"{rule.value:.4f}"
    return rule.name, rule.spam_hits, rule.ham_hits, *figures, f"{rule.points:z.1f}", rule.fate


def _print_pruning(summary: Summary) -> None:
    rules = sorted(summary.rules, key=lambda rule: -rule.value)
    print_table(["rule ", "spam", "ham", "S/O", "gain", "µs", "value", "points", "fate "], map(_rule_row, rules))
    print(f"\nNewly retired: {', '.join(summary.newly_retired) or 'none'}.")
    print(f"Back in use: {', '.join(summary.restored) or 'none'}.")
    dropped = [f"{each.name} ({each.why})" for each in summary.attributes if each.dropped]
    print(f"Attributes dropped: {', '.join(dropped) or 'none'}.")
    print(f"Hashed features dropped: {summary.hashed_features.dropped} of {summary.hashed_features.seen}.\n")


def _print_outcome(summary: Summary, dry_run: bool) -> None:
    tried = [(each.alpha or "none", each.references, f"{100 * each.misranked:.4f}") for each in summary.condensation]
    print_table(["last alpha", "references", "held-out 1-AUC %"], tried)
    print(
        f"\n{summary.examples} examples ({summary.expired} more expired, {summary.doubtful_labels} left out as "
        f"mislabelled, {summary.set_aside} of users' set aside), {summary.references} references, "
        f"theta {summary.theta:.3f}."
    )
    if meaning := summary.meaning:
        print(f"By meaning: {meaning.references} references, a share of {meaning.share}, theta {meaning.theta:.3f}.")
    if summary.expired:
        print(f"The setting {_expiry(summary)}.")
    _print_comparison(summary.gate)
    outcome = f"Published generation {summary.generation}" if summary.generation else "Not published"
    print(f"{outcome}: {summary.gate.why}{'. This was a dry run' if dry_run else ''}.")


def _print_comparison(gate: Gate) -> None:
    if gate.misranked is not None and gate.misranked_before is not None:
        now, before = 100 * gate.misranked, 100 * gate.misranked_before
        print(f"On {gate.messages} recent messages 1-AUC is {now:.4f}%, against {before:.4f}% before.")
    if gate.errors and gate.errors_before:
        print(
            f"At theta it flags {gate.errors.ham_flagged} ham and misses {gate.errors.spam_missed} spam, "
            f"against {gate.errors_before.ham_flagged} and {gate.errors_before.spam_missed}."
        )
