"""The surface that the mail servers share: send a message, get the delivered copy."""

import re
import smtplib
from pathlib import Path

from tests.servers.process import Server, wait_for

SENDER, RECIPIENT = "sender@example.org", "user@example.com"


class Mta(Server):
    """Takes mail for any address on `port`, and delivers all of it to one Maildir, `inbox`."""

    port: int
    inbox: Path
    QUEUE_ID: bytes  # a pattern that finds it in the reply to DATA
    DELIVERED_ID = rb"by mx\.example\.com .*?\sid (\w+)"  # and one that finds it in the delivered copy

    def __init__(self, milter: str) -> None:
        self.milter = milter
        self._files: dict[str, Path] = {}  # by queue id
        self._seen: set[Path] = set()

    def connect(self) -> smtplib.SMTP:
        smtp = smtplib.SMTP("127.0.0.1", self.port, local_hostname="mail.example.org", timeout=120)
        smtp.ehlo()
        return smtp

    def send(self, raw: bytes, sender=SENDER, recipients=(RECIPIENT,), smtp: smtplib.SMTP | None = None) -> str:
        """Returns the queue id, or raises smtplib.SMTPResponseException. `smtp` is a connection to reuse."""
        if smtp is None:
            with self.connect() as smtp:
                return self.send(raw, sender, recipients, smtp)
        _expect(smtp.mail(sender))
        for recipient in recipients:
            _expect(smtp.rcpt(recipient))
        return self.queue_id(_expect(smtp.data(raw.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))))

    def queue_id(self, reply: bytes) -> str:
        """In the reply to DATA."""
        return re.search(self.QUEUE_ID, reply)[1].decode()

    def receive(self, queue_id: str, timeout=60.0) -> bytes:
        """Wait for the delivered copy; for one of them if there were several recipients."""
        return wait_for(lambda: self._find(queue_id), f"the delivery of {queue_id}", timeout).read_bytes()

    def deliver(self, raw: bytes, sender=SENDER, recipients=(RECIPIENT,), smtp=None) -> bytes:
        return self.receive(self.send(raw, sender, recipients, smtp))

    def delivered(self) -> list[Path]:
        return list((self.inbox / "new").glob("*"))

    def held(self) -> set[str]:
        """The queue ids of quarantined mail."""
        raise NotImplementedError

    def _find(self, queue_id: str) -> Path | None:
        if queue_id not in self._files:
            for path in set(self.delivered()) - self._seen:
                self._seen.add(path)
                with open(path, "rb") as file:
                    if found := re.search(self.DELIVERED_ID, file.read(65536), re.DOTALL):
                        self._files[found[1].decode()] = path
        return self._files.get(queue_id)


def _expect(reply: tuple[int, bytes]) -> bytes:
    if reply[0] != 250:
        raise smtplib.SMTPResponseException(*reply)
    return reply[1]
