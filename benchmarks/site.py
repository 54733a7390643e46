"""A site for the accuracy benchmarks to teach and to ask."""

import contextlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from knn_milter.mail import sources
from knn_milter.parallel import batches
from knn_milter.service.learn import FEW_MESSAGES

Mail = list[tuple[Path, bool]]
Scored = list[tuple[float, bool]]


class Site:
    """A store of its own, driven through the command line."""

    def __init__(self, folder: Path, config: Path | None) -> None:
        self.folder, self._config = folder, folder / "config.yaml"
        self._config.write_text((config.read_text() if config else "") + "\nstate_dir: state\n")

    def run(self, *words: object) -> str:
        command = [sys.executable, "-m", "knn_milter", "-c", self._config, *words]
        done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
        if done.returncode > 1:
            sys.exit(f"{words[0]} failed")
        return done.stdout

    def index(self, mail: Mail) -> Path:
        index = self.folder / "index"
        index.write_text("".join(f"{'spam' if spam else 'ham'} {path}\n" for path, spam in mail))
        return index

    def train(self, mail: Mail) -> None:
        self.run("learn", "--index", self.index(mail))
        self._maintain()

    def report(self, mail: Mail, user: str | None) -> None:
        """And then the night."""
        for few in batches(mail, FEW_MESSAGES):
            self.run("learn", "--index", self.index(list(few)), *(["--user", user] if user else []))
        self._maintain()

    def _maintain(self) -> None:
        if json.loads(self.run("status", "--json"))["model"]["trained"]:
            self.run("maintain", "--quiet")

    def check(self, paths: Sequence[Path], *options: str) -> Scored:
        index = self.index([(path, False) for path in paths])
        lines = self.run("check", "--json", "--index", index, *options).splitlines()
        return [(verdict["score"], verdict["verdict"] == "spam") for verdict in map(json.loads, lines)]


@contextlib.contextmanager
def new_site(config: Path | None) -> Iterator[Site]:
    with tempfile.TemporaryDirectory() as folder:
        yield Site(Path(folder), config)


def read_mail(index: Path) -> Mail:
    return [(Path(item.path).absolute(), spam) for item, spam in sources.read_index(index)]
