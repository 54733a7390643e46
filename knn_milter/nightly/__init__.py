"""The nightly job: snapshot, prune, fit, condense, validate, publish."""
