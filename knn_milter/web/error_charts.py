"""The errors made on held-out examples, against theta and against k."""

from collections.abc import Mapping

from knn_milter.service.evaluate import ErrorRates, Evaluation
from knn_milter.web.charts import Chart, Plot, Scale, decades, linear

_LEGEND = {"ham": "ham flagged", "spam": "spam missed"}


def by_theta(evaluation: Evaluation) -> Chart:
    errors, theta = {row.theta: row for row in evaluation.by_theta}, evaluation.theta
    scale = linear("θ, the vote that makes a message spam", min(*errors, theta), 1, widen=False)
    return _chart(scale, errors, "θ", theta, f"median θ {theta:.3g}")


def by_k(evaluation: Evaluation, k: int) -> Chart:
    errors: dict[float, ErrorRates] = {row.k: row for row in evaluation.by_k}
    return _chart(linear("k, the neighbours that vote", 0, max(*errors, k), widen=False), errors, "k", k, f"k = {k}")


def _chart(scale: Scale, errors: Mapping[float, ErrorRates], name: str, in_use: float, mark: str) -> Chart:
    lines = {
        "ham": [(value, row.ham_flagged) for value, row in errors.items()],
        "spam": [(value, row.spam_missed) for value, row in errors.items()],
    }
    rates = [rate for line in lines.values() for _, rate in line]
    plot = Plot(scale, decades("%", [*rates, 1], 0.01 if any(0 < rate < 0.1 for rate in rates) else 0.1))
    plot.mark_x(in_use, mark)
    for kind, line in lines.items():
        plot.line(line, kind)
        for value, rate in line:
            plot.dot(value, rate, kind, f"{name} = {value}: {rate:.2f}% of {_LEGEND[kind]}")
    rows = [
        (
            str(value),
            f"{row.false_positives:,} ({row.ham_flagged:.2f}%)",
            f"{row.false_negatives:,} ({row.spam_missed:.2f}%)",
        )
        for value, row in errors.items()
    ]
    return Chart(plot, _LEGEND, [f"{name} ", *_LEGEND.values()], rows)
