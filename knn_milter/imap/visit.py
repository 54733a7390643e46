"""One visit to the account: learn, then perhaps file new spam."""

from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.imap.account import Account, logged_in
from knn_milter.imap.memory import Memory, Sighting, remembered
from knn_milter.imap.survey import Survey, collect
from knn_milter.mail.envelope import Envelope
from knn_milter.service.learn import learn
from knn_milter.store import Store

_TOUCHED = {b"\\seen", b"\\answered", b"\\flagged", b"$notjunk", b"nonjunk"}


class Outcome(NamedTuple):
    added: int
    flipped: int
    moves_noticed: int
    filed: int
    warnings: list[str]


def visit(config: Config, store: Store, move: bool) -> Outcome:
    settings = config.imap
    address = (settings.address or settings.user).lower()
    name = f"{settings.host.lower()} {settings.user} {settings.inbox} {settings.junk}"
    with logged_in(settings) as account, remembered(config.state_dir, name) as memory:
        survey = Survey(account, memory, config)
        # Only a move is a report. Mail that merely lies in a folder is imported.
        tallies = [
            learn(config, store, survey.examples(), address, may_report=False),
            learn(config, store, survey.moves, address),
        ]
        memory.save()
        account.clear_filed(survey.keyworded())
        spam = _judge(config, store, account, memory, survey, address) if move else []
        warnings = survey.note_failures()
        memory.save()  # before the move, or a crash would leave our own move to be taken for the user's
        if spam:
            account.move_to_junk(spam)
    added, flipped = sum(tally.added for tally in tallies), sum(tally.flipped for tally in tallies)
    return Outcome(added, flipped, len(survey.moves), len(spam), warnings)


def _needs_verdict(sighting: Sighting | None) -> bool:
    if not sighting or sighting.judged or sighting.status == "learned":
        return False
    return not (sighting.is_copy and sighting.delivery)  # the user copied it out of Junk


def _judge(config: Config, store: Store, account: Account, memory: Memory, survey: Survey, address: str) -> list[int]:
    """The UIDs of the spam among the mail that the user has not touched."""
    untouched = (entry for entry in survey.inbox if not entry.flags & _TOUCHED and survey.is_due("inbox", entry))
    fresh = [entry for entry in untouched if _needs_verdict(memory.inbox.get(entry.key))]
    if not fresh:
        return []
    from knn_milter.service.scan import Scanner  # loads Numba, which most visits do not need

    scanner, envelope, spam = Scanner.of_store(config, store), Envelope(recipients=(address,)), []
    for entry, download in account.download(account.inbox, fresh, lambda chunks: collect(chunks, config)):
        verdict = scanner.scan(download.message, envelope).ruling.verdict
        sighting = memory.inbox[entry.key]._replace(judged=verdict.reason != "untrained")
        if verdict.verdict == "spam":
            sighting = sighting._replace(status="filed")
            spam.append(entry.uid)
        memory.inbox[entry.key] = sighting
    return spam
