"""The service: a supervisor, its pre-forked workers, their sockets and their metrics. The front ends run in it."""
