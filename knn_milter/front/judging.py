"""From a message that has arrived to its outcome, in a worker: the look-ups, the scan, the log and the count."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from knn_milter.failure import Failure, failure_from
from knn_milter.front import headers
from knn_milter.front.rewriting import Marks
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.message import Message
from knn_milter.policy import Ruling
from knn_milter.signals.inquiry import Inquiry

log = logging.getLogger(__name__)

Scan = Callable[[Message, Envelope, str], Awaitable[Ruling]]  # with the queue id. Other mail goes on while it awaits.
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
            results = await _look_up(arrived, message)
            marks, message_id = Marks(await self._rule(arrived, message), message.lacked, results), message.id
        seconds = time.monotonic() - arrived.ended
        log.info("%s: %s ms=%.1f", arrived.queue_id, _summary(marks.outcome, message_id), seconds * 1000)
        self._count(marks.outcome, seconds)
        return marks

    async def _rule(self, arrived: Arrived, message: Message) -> Ruling | Failure:
        time_left = arrived.ended + self._deadline - time.monotonic()
        if time_left <= 0:  # it has waited behind other messages
            return Failure("deadline")
        try:
            async with asyncio.timeout(time_left):
                return await self._scan(message, arrived.envelope, arrived.queue_id)
        except TimeoutError:
            return Failure("deadline")
        except Exception as error:
            return failure_from(error)


async def _look_up(arrived: Arrived, message: Message) -> str:
    """Set the message's signals. Returns our Authentication-Results, if any. After a fault the scan goes on."""
    if not arrived.inquiry:
        return ""
    try:
        message.signals, results = await arrived.inquiry.finish(message, arrived.envelope, arrived.ended)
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
