"""The cards on the model in force: its rules and its references."""

from collections.abc import Sequence
from typing import Any

from knn_milter.config.learning import Prune
from knn_milter.report.charts import Axis, Plot, decades, linear
from knn_milter.report.page_markup import Markup, card, empty_card, folded, note, table

Row = dict[str, Any]

_FATES = {"kept": "kept", "retired": "retired"}


def cards(summary: Row | None, settings: Prune) -> list[Markup]:
    if not summary:
        why = "There is no model yet. Once there is, this shows what each rule earns and how few references it takes."
        return [empty_card("Rules and condensation", why)]
    if not summary["rules"]:
        rules = [empty_card("Rules", "All rules are disabled.", wide=True)]
    elif not summary["rules_timed"]:
        rules = [empty_card("Rules", "The rules have not been timed yet; `knn-milter maintain` does that.", wide=True)]
    else:
        rules = [_gain_against_cost(summary["rules"], settings), _values(summary["rules"], settings)]
    return [*rules, _condensation(summary)]


def _fate(rule: Row) -> str:
    return "retired" if rule["retired"] else "kept"


def _tip(rule: Row) -> str:
    return "{name}: {gain:.5f} bits, {cost_us:.2f} µs, value {value:.4f}".format(**rule)


def _gain_against_cost(rules: Sequence[Row], settings: Prune) -> Markup:
    plot = Plot(
        decades("cost of the rule alone, µs a message", [rule["cost_us"] for rule in rules], 0.1),
        decades("gain, bits", [settings.keep_gain, *(rule["gain"] for rule in rules)], 1e-4),
    )
    plot.mark_y(settings.keep_gain)
    for rule in rules:
        plot.dot(rule["cost_us"], rule["gain"], _fate(rule), _tip(rule))
    cells = [
        [cell.format(**rule) for cell in ("{name}", "{gain:.5f}", "{cost_us:.2f}", "{spam_hits:,}", "{ham_hits:,}")]
        for rule in sorted(rules, key=lambda rule: -rule["gain"])
    ]
    return card(
        "Information gain against cost",
        note(f"A dot for each rule. Above the dashed line, {settings.keep_gain:g} bits, its cost does not count."),
        plot.figure(_FATES),
        folded("Figures", table(["rule ", "gain", "µs", "spam", "ham"], cells)),
    )


def _values(rules: Sequence[Row], settings: Prune) -> Markup:
    rules = sorted(rules, key=lambda rule: (-rule["value"], rule["retired"]))
    plot = Plot(
        Axis(f"the {len(rules)} rules, best first", lambda at: at / len(rules), {}),
        decades("value", [settings.min_value, *(rule["value"] for rule in rules)], 1e-3),
    )
    for at, rule in enumerate(rules):
        plot.bar(at, 0, rule["value"], _fate(rule), _tip(rule))
    plot.mark_y(settings.min_value)
    cells = [
        (rule["name"], f"{rule['value']:.4f}", _fate(rule) + (rule["why"] and f": {rule['why']}")) for rule in rules
    ]
    retired = sum(rule["retired"] for rule in rules)
    return card(
        "Value of each rule",
        note(f"Gain traded against cost. Below the line, a rule retires unless pinned or needed. Retired: {retired}."),
        plot.figure(_FATES),
        folded("Figures", table(["rule ", "value", "fate "], cells)),
    )


def _condensation(summary: Row) -> Markup:
    tried = summary["condensation"]
    chosen = min(tried, key=lambda row: (abs(row["references"] - summary["references"]), row["misranked"]))
    plot = Plot(
        linear("references", 0, max(row["references"] for row in tried), least_step=1),
        linear("held-out 1−AUC, %", 0, max(0.01, *(115 * row["misranked"] for row in tried))),
    )
    cells = []
    for row in tried:
        name, error = "all" if row["alpha"] is None else f"α {row['alpha']:g}", 100 * row["misranked"]
        plot.dot(row["references"], error, "kept" if row is chosen else "tried", f"{name}: {error:.4f}%")
        if row is chosen or row["alpha"] is None:  # the others can lie too close to be named
            plot.label(row["references"], error, name)
        cells.append((name + ", in force" * (row is chosen), f"{row['references']:,}", f"{error:.4f}"))
    share = summary["references"] / summary["examples"]
    return card(
        "Condensation",
        note(
            f"{summary['references']:,} of {summary['examples']:,} examples ({share:.1%}) are references, which each "
            "message is compared with. A lower entropy threshold α keeps more."
        ),
        plot.figure({"kept": "in force", "tried": "tried"}),
        table(["set ", "references", "1−AUC %"], cells),
    )
