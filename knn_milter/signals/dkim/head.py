"""A message's header fields exactly as they came, in bounded memory."""

from collections.abc import Iterable, Sequence

from knn_milter.signals.dkim.canonical import BLANKS, Field

HEAD_BYTES = 512 << 10  # kept of any fields, and then as much again of those that a signature is likely to cover
_FIELD_COST = 150  # bytes that Python needs to hold a field, besides its text

# A message has at most one of each, and readers act on it. Mail clients disagree on which of two counts.
_SINGLE = frozenset(b"from subject to date reply-to content-type content-transfer-encoding".split())
_OFTEN_SIGNED = _SINGLE | frozenset(
    b"dkim-signature arc-seal arc-message-signature arc-authentication-results sender cc message-id in-reply-to "
    b"references mime-version content-disposition content-language list-id list-unsubscribe list-unsubscribe-post "
    b"list-subscribe list-post list-help list-archive list-owner feedback-id precedence user-agent x-mailer "
    b"thread-topic thread-index".split()
)


class Head:
    def __init__(self) -> None:
        self.is_overfull = False  # even fields that matter were left out, which no honest mail brings about
        self._fields: dict[bytes, list[Field]] = {}
        self._size = 0

    def take(self, name: bytes, value: bytes) -> None:
        lower = name.rstrip(BLANKS).lower()
        size = self._size + len(name) + len(value) + _FIELD_COST
        if size > HEAD_BYTES:
            if lower not in _OFTEN_SIGNED:
                return
            if size > 2 * HEAD_BYTES:
                self.is_overfull = True
                return
        self._size = size
        self._fields.setdefault(lower, []).append(Field(name, value))

    def named(self, name: bytes) -> Sequence[Field]:
        """By their lower-case name, from the top down."""
        return self._fields.get(name, ())

    def signed(self, names: Iterable[bytes]) -> list[Field] | None:
        """The fields that a signature's h= picks. None if it leaves out a second, different From or the like."""
        left: dict[bytes, int] = {}
        picked = []
        for name in names:
            if fields := self._fields.get(name):
                count = left.get(name, len(fields))
                if count:
                    left[name] = count - 1
                    picked.append(fields[count - 1])  # from the bottom up
        for name, count in left.items():
            if count and name in _SINGLE and len({field.value.strip() for field in self._fields[name]}) > 1:
                return None
        return picked
