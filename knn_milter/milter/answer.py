"""From a ruling to the packets that make the mail server carry it out."""

from collections.abc import Iterator

from knn_milter.config.serving import Milter
from knn_milter.failure import Failure
from knn_milter.front import headers
from knn_milter.milter import protocol
from knn_milter.milter.arriving import MAX_DELETIONS
from knn_milter.milter.session import Received
from knn_milter.policy import Action, Ruling

_REFUSAL = protocol.refuse("550 5.7.1 Message refused as spam")
_EDITING = protocol.MAY_ADD_HEADERS | protocol.MAY_CHANGE_HEADERS


def answer(received: Received, outcome: Ruling | Failure, settings: Milter, lacked: str, results: str) -> bytes:
    """`lacked` is as in `Message`. `results` is the value of our Authentication-Results, if there is one."""
    mail, shadow = received.mail, settings.shadow
    tag, action = ("", Action.ACCEPT) if isinstance(outcome, Failure) else (outcome.subject_tag, outcome.action)
    fresh = headers.for_outcome(outcome, settings, mail.was_flagged) + headers.for_lacked(lacked, shadow)
    if action is Action.REJECT:
        return _REFUSAL
    packets: list[bytes] = []
    if received.actions & _EDITING == _EDITING:
        space = b" " if mail.has_leading_space else b""
        packets += _replace_verdicts(mail.old_verdicts, fresh, space)
        packets += _replace_results(mail.forged_results, results, shadow, space)
        if tag:
            packets += _tag_subject(mail.subject, tag.encode(), space)
    if isinstance(outcome, Ruling) and action is Action.HOLD and received.actions & protocol.MAY_QUARANTINE:
        packets.append(protocol.quarantine(f"knn-milter: spam, score {headers.shown(outcome.verdict.score)}"))
    return b"".join(packets) + protocol.CONTINUE


def _replace_verdicts(old: dict[bytes, int], fresh: headers.Headers, space: bytes) -> Iterator[bytes]:
    budget = MAX_DELETIONS
    for name in sorted(old, key=lambda name: (name not in headers.NAMES, old[name])):
        # From the last, since Postfix renumbers the rest after a deletion and Sendmail does not.
        for instance in range(min(old[name], budget), 0, -1):
            yield protocol.change_header(name, instance, b"")
            budget -= 1
    add = protocol.append_header if budget else protocol.prepend_header  # if some remain, ours go above them
    for fresh_name, value in fresh:
        yield add(fresh_name.encode(), space + value.encode())


def _replace_results(forged: list[int], results: str, shadow: bool, space: bytes) -> Iterator[bytes]:
    """Ours goes on top, as a trace header does."""
    name = headers.results_name(shadow)
    for instance in [] if shadow else reversed(forged):
        yield protocol.change_header(name, instance, b"")
    if results:
        yield protocol.prepend_header(name, space + results.encode())


def _tag_subject(subject: bytes | None, tag: bytes, space: bytes) -> Iterator[bytes]:
    if subject is None:
        yield protocol.append_header(b"Subject", space + tag)
    elif not subject.lstrip().startswith(tag):
        yield protocol.change_header(b"Subject", 1, b"%b%b %b" % (space, tag, subject))
