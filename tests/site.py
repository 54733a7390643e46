"""A site with a store of its own, driven through the command line in this process."""

import contextlib
import io
import itertools
import json
import sys
from pathlib import Path
from typing import NamedTuple

import yaml

from knn_milter import cli, config
from tests.samples import samples

APART = {"dns": {"enabled": False}, "meaning": {"enabled": False}}  # from the network, and from an installed encoder
ENCODER = Path(__file__).parents[1] / ".servers" / "encoder"  # `make test-setup` fetches it


class Done(NamedTuple):
    status: int
    out: str
    err: str


def letter(subject, text, sender="someone@elsewhere.example", headers=""):
    head = f"From: {sender}\nTo: staff@example.com\nSubject: {subject}\n{headers}"
    return f"{head}Content-Type: text/plain; charset=utf-8\n\n{text}\n".encode()


class Site:
    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        self.folder, self.state, self.settings = folder, folder / "state", folder / "config.yaml"
        self._numbers = itertools.count()
        self.configure(**settings)

    def configure(self, **settings):
        self.settings.write_text(yaml.safe_dump({"state_dir": "state", **APART, **settings}))

    @property
    def config(self):
        return config.load(self.settings)

    def command(self, *words):
        """For another process."""
        return [sys.executable, "-m", "knn_milter", "-c", *map(str, (self.settings, *words))]

    def attempt(self, *words):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            status = cli.main(["-c", *map(str, (self.settings, *words))])
        return Done(status, out.buffer.getvalue().decode(), err.buffer.getvalue().decode())

    def run(self, *words):
        done = self.attempt(*words)
        assert done.status in (0, 1), done.err
        return done.out

    def json(self, *words):
        return json.loads(self.run(*words, "--json"))

    def files(self, messages):
        paths = [self.folder / f"{next(self._numbers)}.eml" for _ in messages]
        for path, message in zip(paths, messages, strict=True):
            path.write_bytes(message)
        return paths

    def folder_of(self, messages):
        folder = self.folder / f"{next(self._numbers)}.folder"
        folder.mkdir()
        for path in self.files(messages):
            path.rename(folder / path.name)
        return folder

    def index(self, spam=(), ham=()):
        lines = [
            f"{label} {path.name}\n" for label, mail in (("spam", spam), ("ham", ham)) for path in self.files(mail)
        ]
        path = self.folder / f"{next(self._numbers)}.index"
        path.write_text("".join(lines))
        return path

    def learn(self, spam=(), ham=(), *options):
        return self.run("learn", "--index", self.index(spam, ham), *options)

    def train(self, spam=300, ham=300):
        self.learn(samples(True, spam), samples(False, ham))
        return self

    def check(self, messages, *options):
        return list(map(json.loads, self.run("check", "--json", *options, *self.files(messages)).splitlines()))

    def flagged(self, messages, *options):
        return [verdict["verdict"] == "spam" for verdict in self.check(messages, *options)]

    def counts(self):
        examples = self.json("status")["examples"]
        return examples["spam"], examples["ham"]

    def generation(self):
        return self.json("status")["model"]["generation"]
