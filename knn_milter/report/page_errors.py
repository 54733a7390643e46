"""The cards on the examples: the errors made on them when held out, and their doubtful labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from knn_milter.report.charts import Axis, Plot, decades, linear
from knn_milter.report.page_markup import Markup, card, empty_card, folded, note, table, tag

_SERIES = {"ham": ("ham_flagged", "ham flagged"), "spam": ("spam_missed", "spam missed")}
_PROTOCOLS = {
    "blocks": "each scored by a model of earlier mail only",
    "folds": "scored by cross-validation, which flatters a filter",
}
_MOST_DOUBTFUL, _SHOWN_DOUBTFUL = 200, 6
_MOST_SUBJECT = 200  # characters


class Trial(NamedTuple):
    """What a sample of the examples showed."""

    scope: str  # which examples those were
    k: int
    figures: dict[str, Any] | None  # of an evaluation; None if they are too few
    doubtful: list[dict[str, Any]] | None  # likewise


def error_cards(trial: Trial, least: int) -> list[Markup]:
    if not (figures := trial.figures):
        why = f"Errors are measured on held-out examples, which takes about {2 * least} of each class."
        how = "Add examples with `knn-milter learn`, or give labelled mail with `--index FILE`."
        return [empty_card("Errors against θ", why), empty_card("Errors against k", how)]
    scored = f"{figures['spam']:,} spam and {figures['ham']:,} ham of {trial.scope}, {_PROTOCOLS[figures['protocol']]}."
    outcome = "The models, each at its own θ, erred on {false_positives:,} ham and {false_negatives:,} spam."
    theta, thetas, ks = figures["theta"], figures["by_theta"], figures["by_k"]
    by_theta = linear("θ, the vote that makes a message spam", min(thetas[0]["theta"], theta), 1, widen=False)
    by_k = linear("k, the neighbours that vote", 0, max(ks[-1]["k"], trial.k), widen=False)
    by_theta_chart = _errors(by_theta, thetas, "theta", "θ", (theta, f"median θ {theta:.3g}"))
    by_k_chart = _errors(by_k, ks, "k", "k", (trial.k, f"k = {trial.k}"))
    return [
        card("Errors against θ", note(scored), *by_theta_chart),
        card("Errors against k", note(f"The same mail. {outcome.format(**figures)}"), *by_k_chart),
    ]


def _errors(
    axis: Axis, rows: Sequence[dict[str, Any]], key: str, name: str, in_use: tuple[float, str]
) -> tuple[Markup, Markup]:
    rates = [row[field] for row in rows for field, _ in _SERIES.values()]
    plot = Plot(axis, decades("%", [*rates, 1], 0.01 if any(0 < rate < 0.1 for rate in rates) else 0.1))
    plot.mark_x(*in_use)
    for kind, (field, label) in _SERIES.items():
        plot.line([(row[key], row[field]) for row in rows], kind)
        for row in rows:
            plot.dot(row[key], row[field], kind, f"{name} = {row[key]}: {row[field]:.2f}% of {label}")
    cells = [
        (
            str(row[key]),
            f"{row['false_positives']:,} ({row['ham_flagged']:.2f}%)",
            f"{row['false_negatives']:,} ({row['spam_missed']:.2f}%)",
        )
        for row in rows
    ]
    legend = {kind: label for kind, (_, label) in _SERIES.items()}
    return plot.figure(legend), folded("Figures", table([f"{name} ", *legend.values()], cells))


def doubtful_card(trial: Trial, least: int) -> Markup:
    title, rows = "Doubtful labels", trial.doubtful
    if rows is None:
        return empty_card(title, f"Labels can be checked once there are {least} examples of each class.")
    if not rows:
        return empty_card(title, f"No label among {trial.scope} is contradicted by its neighbours.")
    content = [
        note(
            f"The neighbours contradict {len(rows):,} of {trial.scope}; the most doubtful come first. "
            "`knn-milter audit` checks and lists them all, and `knn-milter forget ID` removes one."
        ),
        _doubtful(rows[:_SHOWN_DOUBTFUL]),
    ]
    if rest := rows[_SHOWN_DOUBTFUL:_MOST_DOUBTFUL]:
        content.append(folded(f"{len(rest)} more", _doubtful(rest)))
    return card(title, *content)


def _doubtful(rows: Sequence[dict[str, Any]]) -> Markup:
    def described(row: dict[str, Any]) -> Markup:
        subject = row["subject"][:_MOST_SUBJECT] + "…" * (len(row["subject"]) > _MOST_SUBJECT)
        return tag("div", tag("bdi", subject or "(no subject)"), tag("code", row["source"]), class_="example")

    cells = [
        (described(row), tag("span", row["label"], class_=f"key {row['label']}"), f"{row['against']:.0%}")
        for row in rows
    ]
    return table(["example ", "label ", "against"], cells)
