"""What `check` and `explain` share."""

import argparse

from knn_milter.mail.envelope import Envelope
from knn_milter.mail.sources import Mail
from knn_milter.verdict import Verdict


def add_recipient(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--user", metavar="ADDRESS", help="judge for this recipient, by their settings and reports")


def envelope_of(args: argparse.Namespace) -> Envelope:
    return Envelope(recipients=(args.user,) if args.user else ())


def verdict_fields(mail: Mail, verdict: Verdict) -> dict[str, object]:
    return {"source": mail.source, "id": mail.message.id} | verdict._asdict()
