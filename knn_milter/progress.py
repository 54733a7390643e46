"""Progress bars, for long work at a terminal only."""

import contextlib
import sys
from collections.abc import Callable, Iterator

shown = False  # the command line turns them on


@contextlib.contextmanager
def progress(what: str, total: int | None) -> Iterator[Callable[[int], object]]:
    """Gives a function to call with each number of messages done."""
    if not shown or not sys.stderr.isatty() or (total is not None and total < 100):
        yield lambda done: None
        return
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would not survive a fork
    with tqdm(desc=what, total=total, unit=" messages", delay=0.5, leave=False) as bar:
        yield bar.update
