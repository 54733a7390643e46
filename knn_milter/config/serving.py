"""Settings of the milter, and of what it does with a verdict."""

from dataclasses import dataclass

from knn_milter.config.schema import setting


@dataclass(frozen=True)
class Milter:
    socket: str = setting("unix:/run/knn-milter/milter.sock", "`unix:/path` or `inet:host:port`.")
    socket_mode: str = setting("0660", "Permissions of a unix socket, in octal.")
    workers: int = setting(2, "Worker processes.", low=1, high=64)


@dataclass(frozen=True)
class Serving:
    """The top-level settings that `Config` inherits."""

    milter: Milter = setting(Milter(), "The service that the mail server talks to.")
    authserv_ids: tuple[str, ...] = setting(
        (), "Authentication-Results headers are believed only if they start with one of these names."
    )

    @property
    def subject_tags(self) -> tuple[str, ...]:
        """Every tag that these settings can put before a subject."""
        return ()
