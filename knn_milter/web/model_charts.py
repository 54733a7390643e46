"""The model in force: its rules and its references."""

from collections.abc import Sequence

from knn_milter.config.learning import Prune
from knn_milter.model.summary import RuleWorth, Summary
from knn_milter.web.charts import Chart, Plot, Scale, decades, linear

_FATES = {"kept": "kept", "retired": "retired"}


def _kind(rule: RuleWorth) -> str:
    return "retired" if rule.retired else "kept"


def _tip(rule: RuleWorth) -> str:
    return f"{rule.name}: {rule.gain:.5f} bits, {rule.cost_us:.2f} µs, value {rule.value:.4f}"


def gain_against_cost(rules: Sequence[RuleWorth], settings: Prune) -> Chart:
    plot = Plot(
        decades("cost of the rule alone, µs a message", [rule.cost_us for rule in rules], 0.1),
        decades("gain, bits", [settings.keep_gain, *(rule.gain for rule in rules)], 1e-4),
    )
    plot.mark_y(settings.keep_gain)
    for rule in rules:
        plot.dot(rule.cost_us, rule.gain, _kind(rule), _tip(rule))
    rows = [
        (rule.name, f"{rule.gain:.5f}", f"{rule.cost_us:.2f}", f"{rule.spam_hits:,}", f"{rule.ham_hits:,}")
        for rule in sorted(rules, key=lambda rule: -rule.gain)
    ]
    return Chart(plot, _FATES, ["rule ", "gain", "µs", "spam", "ham"], rows)


def values(rules: Sequence[RuleWorth], settings: Prune) -> Chart:
    rules = sorted(rules, key=lambda rule: (-rule.value, rule.retired))
    plot = Plot(
        Scale(f"the {len(rules)} rules, best first", lambda at: at / len(rules), {}),
        decades("value", [settings.min_value, *(rule.value for rule in rules)], 1e-3),
    )
    for at, rule in enumerate(rules):
        plot.bar(at, 0, rule.value, _kind(rule), _tip(rule))
    plot.mark_y(settings.min_value)
    return Chart(
        plot, _FATES, ["rule ", "value", "fate "], [(each.name, f"{each.value:.4f}", each.fate) for each in rules]
    )


def condensation(summary: Summary) -> Chart:
    tried = summary.condensation
    chosen = min(tried, key=lambda each: (abs(each.references - summary.references), each.misranked))
    plot = Plot(
        linear("references", 0, max(each.references for each in tried), least_step=1),
        linear("held-out 1−AUC, %", 0, max(0.01, *(115 * each.misranked for each in tried))),
    )
    rows = []
    for each in tried:
        name, error = "all" if each.alpha is None else f"α {each.alpha:g}", 100 * each.misranked
        plot.dot(each.references, error, "kept" if each is chosen else "tried", f"{name}: {error:.4f}%")
        if each is chosen or each.alpha is None:  # the others can lie too close to be named
            plot.label(each.references, error, name)
        rows.append((f"{name}, in force" if each is chosen else name, f"{each.references:,}", f"{error:.4f}"))
    return Chart(plot, {"kept": "in force", "tried": "tried"}, ["set ", "references", "1−AUC %"], rows)
