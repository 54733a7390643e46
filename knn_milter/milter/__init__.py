"""The service: a supervisor, its pre-forked workers, and their conversation with the mail server."""
