"""One visit to the account: learn, then perhaps file new spam."""

from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.imap.account import Account, Listing, logged_in
from knn_milter.imap.memory import Memory, remembered
from knn_milter.imap.survey import Survey, by_key, collect
from knn_milter.learning import learn
from knn_milter.store import Store

_TOUCHED = {b"\\seen", b"\\answered", b"\\flagged", b"$notjunk", b"nonjunk"}


class Outcome(NamedTuple):
    added: int
    flipped: int
    moves_noticed: int
    filed: int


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
        spam = _judge(config, store, account, memory, survey.inbox, address) if move else []
        if spam:
            account.move_to_junk(spam)
    return Outcome(sum(t.added for t in tallies), sum(t.flipped for t in tallies), len(survey.moves), len(spam))


def _judge(config: Config, store: Store, account: Account, memory: Memory, inbox: Listing, address: str) -> list[int]:
    """The UIDs of the spam among the mail that the user has not touched."""
    untouched = {
        entry: key for key, entry in by_key(inbox).items() if key in memory.inbox and not entry.flags & _TOUCHED
    }
    fresh = [
        e for e, key in untouched.items() if not memory.inbox[key].judged and memory.inbox[key].status != "learned"
    ]
    if fresh:
        from knn_milter.classify import Live  # loads Numba, which most visits do not need
        from knn_milter.policy import Policy

        classifier, policy = Live(config, store).classifier, Policy(config)
        for entry, chunks in account.download(account.inbox, fresh):
            evidence = classifier.weigh(collect(chunks, config)[0])
            verdict = policy.judge(classifier, evidence, recipients=(address,)).verdict
            old = memory.inbox[untouched[entry]]
            status = "filed" if verdict.verdict == "spam" else old.status
            memory.inbox[untouched[entry]] = old._replace(status=status, judged=verdict.reason != "untrained")
        memory.save()  # before the move, or a crash would leave our own move to be taken for the user's
    return [entry.uid for entry, key in untouched.items() if memory.inbox[key].status == "filed"]
