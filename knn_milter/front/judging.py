"""From a message that has arrived to its outcome, in a worker: the look-ups, the scan, the log and the count."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from knn_milter.failure import Failure, failure_from
from knn_milter.front import headers
from knn_milter.front.rewriting import Marks
from knn_milter.log import log_line
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.policy import Ruling
from knn_milter.signals.inquiry import Inquiry

log = logging.getLogger(__name__)

Scan = Callable[[Message, Envelope, str], Ruling]  # with the queue id. It raises TimeoutError if it takes too long.
Count = Callable[[Ruling | Failure | None, float], None]  # None: passed untouched. Then the seconds that it took.


class Arrived(NamedTuple):
    message: Message | Failure
    envelope: Envelope
    queue_id: str
    inquiry: Inquiry | None
    ended: float  # when its last byte came


class Judge:
    def __init__(self, scan: Scan, count: Count, deadline: float) -> None:
        self._scan, self._count, self._deadline = scan, count, deadline

    async def judge(self, arrived: Arrived) -> Marks:
        message = arrived.message
        if isinstance(message, Failure):
            marks, message_id = Marks(message), ""
        else:
            results = await _look_up(arrived, arrived.inquiry, message) if arrived.inquiry else ""
            marks, message_id = Marks(self._rule(arrived, message), message.lacked, results), message.id
        seconds = time.monotonic() - arrived.ended
        log_line(f"{arrived.queue_id}: {_summary(marks.outcome, message_id)} ms={seconds * 1000:.1f}")
        self._count(marks.outcome, seconds)
        return marks

    def _rule(self, arrived: Arrived, message: Message) -> Ruling | Failure:
        if time.monotonic() >= arrived.ended + self._deadline:  # it has waited behind other messages
            return Failure("deadline")
        try:
            return self._scan(message, arrived.envelope, arrived.queue_id)
        except TimeoutError:
            return Failure("deadline")
        except Exception as error:
            return failure_from(error)


async def _look_up(arrived: Arrived, inquiry: Inquiry, message: Message) -> str:
    """Set the message's signals. Returns our Authentication-Results, if any. After a fault the scan goes on."""
    try:
        message.signals, results = await inquiry.finish(message, arrived.envelope, arrived.ended)
    except Exception as error:
        log.error("%s: its sender was not checked: %s", arrived.queue_id, failure_from(error).detail)
        return ""
    return results


def _summary(outcome: Ruling | Failure, message_id: str) -> str:
    if isinstance(outcome, Failure):
        return f"verdict=unscanned reason={outcome.reason}" + (f" ({outcome.detail})" if outcome.detail else "")
    verdict = outcome.verdict
    return (
        f"verdict={verdict.verdict} score={headers.shown(verdict.score)} reason={verdict.reason} "
        f"action={outcome.action.name.lower()} id={message_id}"
    )
