"""Padding of any kind cannot outweigh spam, and a stretch like spam does not condemn ordinary ham."""

import pytest

from benchmarks.disguises import HIDDEN, VISIBLE, letter_of, page
from knn_milter.mail.message import read_message
from knn_milter.mail.mime import read_content
from tests.samples import samples

STRANGE = "Вчера вечером мы долго обсуждали расписание поездов и решили выехать пораньше. " * 30


def text_of(mail):
    return " ".join(read_content(read_message(raw)).text.decode() for raw in mail)


@pytest.mark.parametrize("name", HIDDEN | VISIBLE)
def test_caught_spam_stays_caught(trained, name):
    trained.configure(model={"theta": 0.95})  # as on real mail, whose classes lie closer than these
    ham = text_of(samples(False, 16, seed=2))
    letters = [letter_of(read_message(raw), ham, STRANGE) for raw in samples(True, 40, seed=1)]
    caught = [letter for letter, flag in zip(letters, trained.flagged([*map(page, letters)]), strict=True) if flag]
    assert len(caught) > 30
    assert sum(trained.flagged([(HIDDEN | VISIBLE)[name](letter) for letter in caught])) >= 0.9 * len(caught)


def test_ham_that_quotes_spam_stays_ham(trained):
    quoted = text_of(samples(True, 1, seed=1))
    letters = [letter_of(read_message(raw), quoted, "") for raw in samples(False, 40, seed=1)]
    assert not any(trained.flagged([page(letter, after="<blockquote>{ham}</blockquote>") for letter in letters]))
