"""How well the filter does: evaluation, the label audit and the HTML page."""
