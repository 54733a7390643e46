"""Running a function in a new process.

A fit forks, which a process with threads must not. It also takes locks that belong to a whole process, and memory that
is never given back.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from knn_milter.errors import UserError
from knn_milter.failure import Failure, guarded

_PROGRAM = f"import {__name__} as apart; apart.work()"


def run[**P, T](function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> T:
    job = pickle.dumps((function, arguments, options))
    ended = subprocess.run([sys.executable, "-P", "-c", _PROGRAM], input=job, stdout=subprocess.PIPE)
    result: T | Failure = pickle.loads(ended.stdout) if ended.stdout else Failure("error", "its process was killed")
    if isinstance(result, Failure):
        raise UserError(result.detail)
    return result


def begin[**P, T](function: Callable[P, T], *arguments: P.args, **options: P.kwargs) -> Future[T]:
    threads = ThreadPoolExecutor(1)
    future = threads.submit(lambda: run(function, *arguments, **options))
    threads.shutdown(wait=False)
    return future


def work() -> None:
    os.nice(5)  # mail comes first
    function, arguments, options = pickle.load(sys.stdin.buffer)
    pickle.dump(guarded(lambda: function(*arguments, **options)), sys.stdout.buffer)
