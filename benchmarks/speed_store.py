"""Big stores of varied synthetic mail.

Mail comes in campaigns and threads of very unequal sizes. Each has its own headers and words, mixed with words from a
Zipf vocabulary that the classes mostly share. Some look like the other class, so that no model is perfect.
"""

import email.utils
import functools
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed_measure import say
from knn_milter.mail.message import read_message
from knn_milter.model.example import Claim
from knn_milter.store import Store
from tests.samples import SPAN, START, samples

_VOCABULARY, _CAMPAIGNS, _HEADS = 1 << 17, 1 << 18, 2048
_OWN_WORDS = 80  # of a campaign
_DISGUISED = 25  # one campaign in so many has the other class's headers
_BATCH = 2000


@functools.cache
def _words() -> np.ndarray:
    random = np.random.default_rng(0)
    syllables = [first + second for first in "bcdfghklmnprstvw" for second in ("a", "e", "i", "o", "u", "an", "er")]
    picks = random.integers(len(syllables), size=(_VOCABULARY, 4)).tolist()
    words = ("".join(syllables[at] for at in pick[: 1 + rank.bit_length() // 5]) for rank, pick in enumerate(picks))
    return np.array([word.encode() for word in words], object)


@functools.cache
def _heads(spam: bool) -> list[bytes]:
    """Of the samples, only what stays the same through a campaign."""
    lines = (raw.partition(b"MIME-Version")[0].splitlines(True)[2:] for raw in samples(spam, _HEADS))
    return [b"".join(line for line in head if not line.startswith((b"Date", b"Message-ID"))) for head in lines]


def _zipf(random: np.random.Generator, limit: int, count: int) -> np.ndarray:
    return (limit ** random.random(count)).astype(np.int64) - 1


def varied_mail(seed: int = 0) -> Iterator[tuple[bytes, bool]]:
    """Endless, with True for spam."""
    random, words = np.random.default_rng([1, seed]), _words()
    for number in itertools.count():
        campaign, size = int(_zipf(random, _CAMPAIGNS, 1)[0]), int(random.integers(60, 500))
        spam = bool(random.random() < 0.5)
        ranks, source = _zipf(random, _VOCABULARY, size), random.random(size)
        own = (2 * campaign + spam) * 7919 + random.integers(_OWN_WORDS, size=size) * 104_729
        ranks = np.where(source < 0.3, own % _VOCABULARY, np.where(source > 0.97, ranks & ~1 | spam, ranks))
        picked = words[ranks].tolist()
        lines = [b" ".join(picked[at : at + 12]) for at in range(0, size, 12)]
        host, is_html = b"%b.example" % words[own[0] % _VOCABULARY], campaign % 3 == 0
        if is_html:
            body = b'<html><body><p>%b</p><a href="https://%b/%d">more</a>' % (b"</p>\n<p>".join(lines), host, number)
        else:
            body = b"%b\nhttps://%b/%d" % (b"\n".join(lines), host, number)
        head = _heads(spam != (campaign % _DISGUISED == _DISGUISED - 1))[campaign % _HEADS]
        date = email.utils.formatdate(START + random.random() * SPAN).encode()
        own_fields = b"Date: %b\nMessage-ID: <%d.%d@%b>\n" % (date, seed, number, host)
        yield b"%b%bContent-Type: text/%b\n\n%b\n" % (head, own_fields, b"html" if is_html else b"plain", body), spam


def filled_store(folder: Path, size: int) -> Path:
    """The store of that many examples under `folder`, made unless it is there already. It need have no model."""
    state_dir = folder / f"synthetic-{size}"
    with Store(state_dir) as store:
        have, now = sum(store.counts()), time.time()
        if have >= size:
            return state_dir
        say(f"storing {size:,} synthetic examples")
        mail = itertools.islice(varied_mail(), have, size)
        while batch := list(itertools.islice(mail, _BATCH)):
            store.add((read_message(raw), lambda _, spam=spam: (Claim("", spam, now, False),)) for raw, spam in batch)
    return state_dir
