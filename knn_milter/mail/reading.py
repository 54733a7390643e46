"""What has been read of one part."""

from dataclasses import dataclass


@dataclass(slots=True)
class Reading:
    """The fields are as in `Content`, but only `text` is folded."""

    text: bytes = b""
    hidden: bytes = b""
    links: bytes = b""
    tags: bytes = b""  # each of those that are shown, once
    facts: int = 0
    unsearched: bytes = b""  # plain text, whose links are wanted only if it turns out to be shown
