"""The one kind of error that is the user's to fix, as opposed to a bug."""


class UserError(Exception):
    """Bad input or a bad set-up. Its text names the cause and the cure, and is printed without a traceback."""


class TooFewExamples(UserError):
    """No model can be fitted."""
