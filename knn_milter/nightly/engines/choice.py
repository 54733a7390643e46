"""Where the two heavy steps run. Every engine calls the same functions on the same batches."""

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from knn_milter.config.learning import Nightly
from knn_milter.parallel import Mapper, Runner, map_forked, run_job


class Engine(NamedTuple):
    extract: Mapper
    condense: Runner


LOCAL = Engine(map_forked, run_job)  # a search has threads or a GPU of its own


@contextlib.contextmanager
def open_engine(settings: Nightly) -> Iterator[Engine]:
    if settings.engine == "spark":
        from knn_milter.nightly.engines.spark import spark_mapper

        with spark_mapper(settings.spark_master) as mapper:
            yield Engine(mapper, functools.partial(run_job, mapper=mapper))
    elif settings.engine == "mapreduce":
        from knn_milter.nightly.engines.hadoop import hadoop_runner

        with hadoop_runner(settings.hadoop_classpath, settings.hadoop_python) as runner:
            yield Engine(LOCAL.extract, runner)
    else:
        yield LOCAL
