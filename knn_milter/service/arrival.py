"""The look-ups for saved mail, as if it were arriving now."""

import asyncio
import math
import time
from collections.abc import Sequence

from knn_milter.config import Config
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.mime import read_content
from knn_milter.mail.sources import Mail
from knn_milter.signals import authenticator
from knn_milter.signals.health import Trouble, Warn
from knn_milter.signals.inquiry import Inquirer

_AT_ONCE = 50  # messages


def look_up(config: Config, batch: Sequence[Mail], envelope: Envelope, knows_sender: bool, warn: Warn) -> list[str]:
    """Set each message's signals, and return its Authentication-Results. Read the mail with `keep_raw`."""

    async def one(inquirer: Inquirer, turns: asyncio.Semaphore, mail: Mail) -> str:
        async with turns:
            inquiry = inquirer.begin(envelope, knows_sender)
            inquiry.take_message(mail.raw)
            mail.message.signals, results = await inquiry.finish(mail.message, envelope, time.monotonic())
            return results

    async def each() -> list[str]:
        inquirer, turns = Inquirer(config, warn), asyncio.Semaphore(_AT_ONCE)
        try:
            results = await asyncio.gather(*(one(inquirer, turns, mail) for mail in batch))
        finally:
            counts = inquirer.resolver.counts.copy()
            inquirer.resolver.close()
        if counts["failed"]:
            warn(Trouble("some DNS look-ups got no answer, so the sender is not fully checked", math.inf))
        return results

    # What may need compiling comes first, since that would use up the look-ups' time.
    authenticator.warm_up()
    for mail in batch:
        mail.message.content = read_content(mail.message, config.authserv_ids)
    return asyncio.run(each())
