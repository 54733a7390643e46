"""What `check`, `explain` and `filter` share."""

import argparse
import ipaddress
from collections.abc import Iterator, Sequence

from knn_milter.cli.output import complain
from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.mail import sources
from knn_milter.mail.envelope import Envelope
from knn_milter.mail.signals import Signals
from knn_milter.mail.sources import Mail
from knn_milter.signals.health import Trouble
from knn_milter.verdict import Verdict


def add_envelope(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="ADDRESS", help="judge for this recipient, by their settings and reports")
    parser.add_argument("--ip", metavar="ADDRESS", help="the client that sent it; only with this is DNS asked")
    parser.add_argument("--helo", metavar="NAME", default="", help="the name that the client greeted with")
    parser.add_argument(
        "--from", metavar="ADDRESS", dest="sender", help="the envelope sender, which SPF needs; '' for a bounce"
    )


class Arrival:
    """How the mail came, as the arguments tell it."""

    def __init__(self, args: argparse.Namespace, config: Config) -> None:
        client = "" if args.ip is None else _client(args.ip)
        sender = (args.sender or "").strip("<> ")
        self.envelope = Envelope(client, args.helo.strip(), sender, (args.user,) if args.user else ())
        self._config, self._knows_sender = config, args.sender is not None
        self._asks_dns = bool(client) and config.dns.enabled
        self._said: set[str] = set()

    def read(self, item: sources.Item) -> Iterator[Mail]:
        return sources.read(item, self._config.subject_tags, keep_raw=self._asks_dns)

    def set_signals(self, batch: Sequence[Mail]) -> list[str]:
        """Returns the value of each message's Authentication-Results, which is empty without DNS."""
        if self._asks_dns:
            from knn_milter.service.arrival import look_up  # its libraries are slow to import

            return look_up(self._config, batch, self.envelope, self._knows_sender, self._warn)
        if self.envelope.client_ip or self._knows_sender:
            for mail in batch:
                mail.message.signals = Signals(envelope=self.envelope)
        return [""] * len(batch)

    def _warn(self, trouble: Trouble) -> None:
        if trouble.text not in self._said:
            self._said.add(trouble.text)
            complain(trouble.text)


def _client(text: str) -> str:
    """Also as a log or a Received header writes it."""
    try:
        return str(ipaddress.ip_address(text.strip("[] ").lower().removeprefix("ipv6:")))
    except ValueError:
        raise UserError(f"--ip must be an address such as 192.0.2.1 or 2001:db8::1, not {text!r}") from None


def verdict_fields(mail: Mail, verdict: Verdict) -> dict[str, object]:
    return {"source": mail.source, "id": mail.message.id} | verdict._asdict()
