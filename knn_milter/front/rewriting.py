"""Putting the verdict into a message's own bytes. Only the head changes, and it keeps its line ends."""

import re
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.failure import Failure
from knn_milter.front import headers
from knn_milter.mail.fields import OWN_RESULTS_MARK
from knn_milter.policy import Ruling
from knn_milter.signals import results_header

_FILE_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]{0,20}:).*+\n)?")  # an mbox's line stays first
_INDENTED = re.compile(rb"(?>[ \t].*+\n)*+")  # below our headers, such lines would continue the last of them
_EMPTY_LINE = re.compile(rb"^\r?\n", re.MULTILINE)
_LAST_FIELD = re.compile(rb"(?s).*\n(?=[^ \t])")
_NOTABLE = re.compile(
    rb"\n(x-(?:spam|knn-)[!-9;-~]*+|authentication-results|subject)[ \t]*+:(.*+(?>\n[ \t].*+)*+)", re.IGNORECASE
)
_RESULTS = results_header.NAME.lower()


class Marks(NamedTuple):
    outcome: Ruling | Failure
    lacked: str = ""  # as in `Message`
    results: str = ""  # the value of our Authentication-Results, if there is one


class Head:
    """As a delivery agent sees it: all up to the first empty line, even past lines that are no fields."""

    def __init__(self, start: bytes, is_whole: bool = True) -> None:
        """`start` is the message, or its start. What a longer head has beyond that stays as it is."""
        top = _end_of(_FILE_START, start, 0)
        first_line = start[top : start.find(b"\n", top) + 1]
        self._line_end = b"\r\n" if first_line.endswith(b"\r\n") else b"\n"
        top = _end_of(_INDENTED, start, top)
        if empty := _EMPTY_LINE.search(start, top):
            self.end = empty.start()  # from here on, nothing changes
        else:
            self.end = len(start) if is_whole else _end_of(_LAST_FIELD, start, top)
        self._above = start[:top]
        self.fields = b"\n" + start[top : self.end]  # each after a line end

    @property
    def was_flagged(self) -> bool:
        return any(headers.says_spam(found[1].lower(), found[2]) for found in _NOTABLE.finditer(self.fields))

    def rewritten(self, marks: Marks, config: Config) -> bytes:
        """What takes the place of the first `end` bytes. Ours go on top, where whoever reads only one finds them."""
        outcome, shadow = marks.outcome, config.milter.shadow
        fresh = headers.for_outcome(outcome, config.milter, self.was_flagged) + headers.for_lacked(marks.lacked, shadow)
        if marks.results:
            fresh.insert(0, (headers.results_name(shadow).decode(), marks.results))
        tag = outcome.subject_tag if isinstance(outcome, Ruling) and not shadow else ""
        has_subject = False

        def edited(field: re.Match[bytes]) -> bytes:
            nonlocal has_subject
            name, value = field[1].lower(), field[2]
            if name == b"subject" and not has_subject:
                has_subject = True
                if tag and not value.lstrip().startswith(tag.encode()):
                    return b"\n%b: %b %b" % (field[1], tag.encode(), value.removeprefix(b" "))
            is_forged = name == _RESULTS and not shadow and _is_forged(value, bool(marks.results), config)
            return b"" if is_forged or headers.is_replaced(name, shadow) else field[0]

        kept = _NOTABLE.sub(edited, self.fields)[1:]
        if tag and not has_subject:
            fresh.append(("Subject", tag))
        ours = "".join([f"{name}: {value}\n" for name, value in fresh]).encode()
        return self._above + ours.replace(b"\n", self._line_end) + kept


def _is_forged(results: bytes, writes_own: bool, config: Config) -> bool:
    """Unlike the milter we come after the mail server, whose own header may bear this host's name too."""
    is_in_question = writes_own or OWN_RESULTS_MARK in results.lower()
    return is_in_question and results_header.is_forged(results, config.authentication.authserv_id, config.authserv_ids)


def _end_of(pattern: re.Pattern[bytes], data: bytes, at: int) -> int:
    found = pattern.match(data, at)
    return found.end() if found else at
