"""One set of GPUs for many forked workers: the supervisor's side.

    with shared_device(backend, devices) as make_index:
        ...  # fork workers; each calls make_index(references), before or after the fork

The calling process never touches CUDA. A child process owns the devices, so a supervisor that reaps with
`waitpid(-1)` must ignore process ids that are not its workers'.
"""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from knn_milter import knn
from knn_milter.errors import UserError
from knn_milter.knn import devices as choice
from knn_milter.knn import wire
from knn_milter.knn.arrays import WIDEST, MakeIndex, Searchable, checked


@contextlib.contextmanager
def shared_device(backend: str = "auto", devices: Sequence[int] = ()) -> Iterator[MakeIndex]:
    """A factory of indexes that survive a fork. Raises UserError if `cuda` is asked for and cannot start."""
    choice.check_settings(backend, devices)
    if backend == "cpu" or (backend == "auto" and not choice.gpu_likely()):
        yield _cpu_index
        return

    with _run_owner(devices, check=backend == "cuda") as owner:

        def make_index(references: np.ndarray) -> Searchable:
            from knn_milter.knn.client import SharedIndex

            size, width = checked(references, "references").shape
            too_small = backend == "auto" and choice.cpu_cost(size, width, 1) < choice.ROUND_TRIP
            if too_small or not references.size or width > WIDEST:
                return _cpu_index(references)
            return SharedIndex(references, owner)

        yield make_index


def _cpu_index(references: np.ndarray) -> Searchable:
    return knn.Index(references, "cpu")


@contextlib.contextmanager
def _run_owner(devices: Sequence[int], check: bool) -> Iterator[socket.socket]:
    """Run the process that owns the GPUs, and yield a socket to it. Unless checked, it starts CUDA when needed."""
    owner, far_end = wire.pair()
    with owner:
        with far_end:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "knn_milter.knn.owner", *map(str, devices)],
                stdin=far_end.fileno(),
                env={**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                start_new_session=True,  # Ctrl-C must not stop it before the workers have drained
            )
        supervisor = os.getpid()
        try:
            if check:
                _check(owner)
            yield owner
        finally:
            if os.getpid() == supervisor:  # a forked worker may unwind through here too
                process.kill()
                with contextlib.suppress(subprocess.TimeoutExpired):  # a hung driver can make it unkillable
                    process.wait(5)


def _check(owner: socket.socket) -> None:
    try:
        wire.attach(owner, np.zeros((1, 1), np.int8)).close()
    except TimeoutError:
        raise UserError(f"the GPU did not start in {wire.START_SECONDS} s: check it with nvidia-smi") from None
    except OSError as error:
        raise UserError(str(error)) from None
