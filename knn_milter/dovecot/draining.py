"""Learning the queued reports: each user's in their order, and none lost to a fault."""

import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from knn_milter.config import Config
from knn_milter.dovecot import meaning, queue
from knn_milter.dovecot.queue import Report
from knn_milter.errors import UserError
from knn_milter.parallel import bounded_batches
from knn_milter.service.learn import learn
from knn_milter.store import Store

_BATCH, _BATCH_BYTES = 2000, 32 << 20
_PAUSE_SECONDS = 0.25  # lets the reports of one large move gather
_IDLE_SECONDS = 2.0
_LIFE_SECONDS = 60.0  # so that a busy site takes up new settings too
# Faults of the machine or the store, which the next report would meet as well. All reports stay in the queue.
_GENERAL_FAULTS = (UserError, OSError, MemoryError)


class Drain:
    def __init__(self, config: Config, store: Store, others: Sequence[Path], complain: Callable[[str], None]) -> None:
        """`others` are queues besides the one in `state_dir`."""
        self._config, self._store, self._complain = config, store, complain
        self._folders = list({folder.resolve() for folder in (queue.home(config.state_dir), *others)})
        self.done = self.failed = 0

    def run(self, linger: bool) -> None:
        """With `linger`, wait a little for more, since a client sends a large move one message at a time."""
        started = busy = time.monotonic()
        with queue.locked(self._config.state_dir):
            while not linger or time.monotonic() - started < _LIFE_SECONDS:
                if paths := queue.waiting(self._folders):
                    self._learn_all(paths)
                    busy = time.monotonic()
                elif not linger or time.monotonic() - busy > _IDLE_SECONDS:
                    break
                if linger:
                    time.sleep(_PAUSE_SECONDS)
            queue.tidy(self._folders)

    def _learn_all(self, paths: list[Path]) -> None:
        for batch in bounded_batches(self._read(paths), lambda report: report.message.size, _BATCH, _BATCH_BYTES):
            by_user: dict[str, list[Report]] = {}
            for report in batch:
                by_user.setdefault(report.user, []).append(report)
            for reports in sorted(by_user.values(), key=len):  # a single report need not wait for a large move
                self._learn(reports)

    def _read(self, paths: list[Path]) -> Iterator[Report]:
        for path in paths:
            try:
                yield queue.read(path, self._config.subject_tags)
            except MemoryError:
                raise
            except Exception as error:
                self._set_aside(path, error)

    def _learn(self, reports: list[Report]) -> None:
        try:
            if lessons := meaning.lessons(self._store, reports):
                learn(self._config, self._store, lessons, reports[0].user, may_report=True)
        except _GENERAL_FAULTS:
            raise
        except Exception as error:  # a bug that one message brings out must not hold up the others
            if len(reports) == 1:
                self._set_aside(reports[0].path, error)
            else:
                self._learn(reports[: len(reports) // 2])
                self._learn(reports[len(reports) // 2 :])
            return
        for report in reports:
            report.path.unlink(missing_ok=True)
        self.done += len(reports)

    def _set_aside(self, path: Path, error: Exception) -> None:
        self._complain(f"cannot learn a report, which is kept as {queue.set_aside(path)}: {error!r}")
        self.failed += 1
