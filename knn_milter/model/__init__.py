"""Examples and verdicts; a frozen model of named axes, its learner between nights, and the decision."""
