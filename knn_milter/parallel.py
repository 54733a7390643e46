"""Cut work into batches and spread it over forked processes, in order and in bounded memory."""

import gc
import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

Mapper = Callable[[Callable[[Any, Any], Any], Any, Iterable[Any]], Iterator[Any]]  # as `map_here`


class Job(NamedTuple):
    """A map over items, and one reduce over its results. Those may come in any order."""

    map: Callable[[Any, Any], Any]  # given `shared` and an item
    reduce: Callable[[Any, Iterable[Any]], Any]  # given `shared` and the results
    shared: Any


Runner = Callable[[Job, Iterable[Any]], Any]  # as `run_job`


_inherited: tuple[Callable[[Any, Any], Any], Any]


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batches[T](items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def bounded_batches[T](
    items: Iterable[T], size_of: Callable[[T], int], most: int = 500, most_bytes: int = 4 << 20
) -> Iterator[list[T]]:
    """The defaults suit mail that goes through one step after another, which keeps each step in the caches."""
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += size_of(item)
        if len(batch) == most or size >= most_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def map_here[S, T, R](function: Callable[[S, T], R], shared: S, items: Iterable[T]) -> Iterator[R]:
    return (function(shared, item) for item in items)


def run_job(job: Job, items: Iterable[Any], mapper: Mapper = map_here) -> Any:
    """The reduce runs here, wherever the map does."""
    return job.reduce(job.shared, mapper(job.map, job.shared, items))


def map_forked[S, T, R](function: Callable[[S, T], R], shared: S, items: Iterable[T]) -> Iterator[R]:
    """The first item is done here, so that the children inherit loaded kernels and a small job forks none."""
    items = iter(items)
    first = list(itertools.islice(items, 4))
    if len(first) < 4 or cores() == 1:
        yield from map_here(function, shared, itertools.chain(first, items))
        return
    yield function(shared, first[0])

    import multiprocessing
    from concurrent.futures import Future, ProcessPoolExecutor

    with ProcessPoolExecutor(cores(), multiprocessing.get_context("fork"), _start, (function, shared)) as pool:
        pending: deque[Future[R]] = deque()
        for item in itertools.chain(first[1:], items):
            pending.append(pool.submit(_work, item))
            if len(pending) > 3 * cores():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _start(function: Callable[[Any, Any], Any], shared: Any) -> None:
    import multiprocessing
    import signal
    import threading

    def die_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    global _inherited
    _inherited = function, shared
    gc.freeze()  # a collection would write to, and so copy, the pages that it shares
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=die_with_parent, daemon=True).start()


def _work(item: Any) -> Any:
    return _inherited[0](_inherited[1], item)
