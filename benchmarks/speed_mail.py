"""The mail of a speed run: what both sides learn, and the other mail that they are timed on."""

import itertools
import random
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers import Labelled
from knn_milter.mail.sources import read_index
from tests.samples import samples

_SAMPLES, _WARM_UP = 20, 800  # messages


class Workload(NamedTuple):
    name: str
    unseen: Labelled
    learned: Labelled = ()

    def warm_up(self) -> list[bytes]:
        """Other mail than is timed, so that a new service has loaded what a running one would have."""
        unfamiliar = [raw for spam in (True, False) for raw in samples(spam, _SAMPLES)]
        return unfamiliar + Workload(self.name, self.learned).messages(_WARM_UP)

    def paths(self, count: int) -> list[Path]:
        """Round and round if there are too few."""
        return [path for path, _ in itertools.islice(itertools.cycle(self.unseen), count)]

    def messages(self, most: int) -> list[bytes]:
        """As they travel, without an mbox's first line. None comes twice, since the encoder remembers recent texts."""
        stored = (path.read_bytes() for path, _ in self.unseen[:most])
        return [raw.partition(b"\n")[2] if raw.startswith(b"From ") else raw for raw in stored]


class Site(NamedTuple):
    """The first workload is the rest of the corpus that was learned."""

    learned: Labelled
    workloads: list[Workload]


def sites(indexes: Sequence[Path], most_learned: int) -> list[Site]:
    """Up to half of each corpus is learned. One with a single class joins the first that has both.

    Indexes that are joined by commas make one corpus.
    """
    found, single = [], []
    for joined in indexes:
        files = [Path(each).absolute() for each in str(joined).split(",")]
        mail = [(Path(item.path).absolute(), spam) for index in files for item, spam in read_index(index)]
        random.Random(0).shuffle(mail)
        name = " with ".join(index.parent.name for index in files)
        if len({spam for _, spam in mail}) < 2:
            single += [Workload(name, mail)] if mail else []
        else:
            cut = min(len(mail) // 2, most_learned)
            found.append(Site(mail[:cut], [Workload(name, mail[cut:], mail[:cut])]))
    if found:
        found[0].workloads.extend(single)
    return found


def write_index(path: Path, mail: Iterable[tuple[Path, bool]]) -> Path:
    path.write_text("".join(f"{'spam' if spam else 'ham'} {file}\n" for file, spam in mail))
    return path
