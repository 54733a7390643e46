"""One Hadoop task: `python -m knn_milter.nightly.engines.hadoop_task map|reduce VERSION`.

Standard input holds pickles: the job, and then a map's one item or all the maps' results. The output is one pickle.
"""

import pickle
import sys
from collections.abc import Iterator
from typing import Any

from knn_milter import __version__
from knn_milter.parallel import Job


def _pickles() -> Iterator[Any]:
    with open(sys.stdin.fileno(), "rb") as given:
        while given.peek(1):
            yield pickle.load(given)


def main(step: str, version: str) -> None:
    if version != __version__:
        sys.exit(f"this node has knn-milter {__version__}, but the job is from {version}")
    values = _pickles()
    job: Job = next(values)
    result = job.map(job.shared, next(values)) if step == "map" else job.reduce(job.shared, values)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
