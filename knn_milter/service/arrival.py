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


def look_up(config: Config, batch: Sequence[Mail], envelope: Envelope, knows_sender: bool, warn: Warn) -> None:
    """Set each message's signals. The mail must have been read with `keep_raw`."""

    async def one(inquirer: Inquirer, turns: asyncio.Semaphore, mail: Mail) -> None:
        async with turns:
            inquiry = inquirer.begin(envelope, knows_sender)
            inquiry.take_message(mail.raw)
            mail.message.signals = (await inquiry.finish(mail.message, envelope, time.monotonic())).signals

    async def each() -> None:
        inquirer, turns = Inquirer(config, warn), asyncio.Semaphore(_AT_ONCE)
        try:
            await asyncio.gather(*(one(inquirer, turns, mail) for mail in batch))
        finally:
            counts = inquirer.resolver.counts.copy()
            inquirer.resolver.close()
        if counts["failed"]:
            warn(Trouble("some DNS look-ups got no answer, so the sender is not fully checked", math.inf))

    # What may need compiling comes first, since that would use up the look-ups' time.
    authenticator.warm_up()
    for mail in batch:
        mail.message.content = read_content(mail.message, config.authserv_ids)
    asyncio.run(each())
