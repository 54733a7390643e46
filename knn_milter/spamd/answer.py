"""From a message's outcome to the reply that its command asks for."""

from collections.abc import Iterator

from knn_milter.config import Config
from knn_milter.failure import Failure
from knn_milter.front import headers
from knn_milter.front.rewriting import Marks
from knn_milter.spamd import protocol
from knn_milter.spamd.intake import Intake
from knn_milter.spamd.protocol import Command, Request


def answer(request: Request, intake: Intake, marks: Marks, config: Config) -> Iterator[bytes]:
    was_flagged = config.milter.keep_spam_flag and intake.head.was_flagged
    said = headers.stated(marks.outcome, config.milter, was_flagged)
    # Clients act on the score, and in shadow mode nothing is to be done.
    verdict = None if isinstance(said, Failure) or config.milter.shadow else said
    is_spam = verdict is not None and verdict.verdict == "spam"
    fields = [protocol.spam_field(is_spam, verdict.score if verdict else 0.0)]
    if request.command is Command.CHECK:
        yield protocol.success(request, fields)
    elif request.command.returns_mail:
        head, (length, pieces) = intake.head.rewritten(marks, config), intake.after_head()
        yield protocol.success(request, fields, len(head) + length) + head + next(pieces)
        yield from pieces
    else:
        body = ""
        if request.command is Command.SYMBOLS:
            body = ",".join(verdict.rules if verdict else ())
        elif request.command is Command.REPORT or is_spam:
            _, status = headers.for_outcome(marks.outcome, config.milter, was_flagged)[0]
            body = f"{status}\n"
        yield protocol.success(request, fields, len(body.encode())) + body.encode()
