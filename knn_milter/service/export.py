"""The examples as ordinary files: a message each, an index of labels, and beside it who said what and when."""

import json
import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from knn_milter.errors import UserError
from knn_milter.mail.signals import NO_SIGNALS, Signals
from knn_milter.model.example import Claim, Claims, Example, label_of
from knn_milter.progress import progress
from knn_milter.store import Store, unpack
from knn_milter.store.copies import signals_in

_SUFFIX = ".claims"


class Exported(NamedTuple):
    """What an example had besides its mail."""

    claims: Claims
    signals: Signals
    owners: tuple[str, ...]


def export(store: Store, folder: Path) -> int:
    """Returns the number of examples. The index is written last, so an export that has one is whole."""
    _, examples = store.snapshot()
    if not examples:
        raise UserError(f"there are no examples in {store.path}; is state_dir right?")
    lines, claims, owners = [], [], store.owners()
    umask = os.umask(0o077)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UserError(f"{folder} is not empty; export to a new folder")
        for label in ("spam", "ham"):
            (folder / label).mkdir(parents=True)
        with progress("exporting", len(examples)) as advance:
            for example in examples:
                label, (copy,) = label_of(example.spam), store.copies([example.id])
                if copy:
                    with store.explained():
                        raw = unpack(copy)
                    (folder / label / f"{example.id}.eml").write_bytes(raw)
                    lines.append(f"{label} {label}/{example.id}.eml\n")
                    claims.append(_line(example, signals_in(copy), owners.get(example.id, [])))
                advance(1)
        (folder / f"index{_SUFFIX}").write_text("".join(claims))
        (folder / "index.part").write_text("".join(lines))
        (folder / "index.part").rename(folder / "index")
    except OSError as error:
        raise UserError(f"cannot export to {folder}: {error.strerror}") from None
    finally:
        os.umask(umask)
    return len(lines)


def _line(example: Example, signals: Signals, owners: list[str]) -> str:
    more = [msgspec.to_builtins(signals), owners] if owners or signals != NO_SIGNALS else []
    return json.dumps([example.id, example.claims, *more]) + "\n"


def read_claims(index: Path) -> dict[tuple[str, bool], Exported]:
    """By id and label, so that a label edited in the index wins. Empty unless `export` wrote the index."""
    path = Path(f"{index}{_SUFFIX}")
    try:
        found = {}
        for name, rows, *more in map(json.loads, filter(bytes.strip, path.read_bytes().splitlines())):
            claims = tuple(Claim(str(user), bool(spam), float(at), bool(report)) for user, spam, at, report in rows)
            signals = msgspec.convert(more[0], Signals) if more else NO_SIGNALS
            found[name, claims[-1].spam] = Exported(claims, signals, tuple(map(str, more[1])) if more[1:] else ())
        return found
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (OSError, ValueError, TypeError, IndexError, msgspec.ValidationError) as error:
        raise UserError(f"cannot read {path} ({error}); remove it to learn the labels alone") from None
