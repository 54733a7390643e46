"""Where the two heavy steps run. Either engine calls the same functions on the same batches."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

from knn_milter.config.learning import Nightly
from knn_milter.parallel import Mapper, map_forked, map_here


class Engine(NamedTuple):
    extract: Mapper
    condense: Mapper


LOCAL = Engine(map_forked, map_here)  # a search has threads or a GPU of its own


@contextlib.contextmanager
def open_engine(settings: Nightly) -> Iterator[Engine]:
    if settings.engine == "local":
        yield LOCAL
        return
    from knn_milter.nightly.engines.spark import spark_mapper

    with spark_mapper(settings.spark_master) as mapper:
        yield Engine(mapper, mapper)
