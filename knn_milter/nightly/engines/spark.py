"""Mapping on Spark. Executors need knn-milter installed, but are sent all their data and never open the store."""

import contextlib
import functools
import itertools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from knn_milter.errors import UserError
from knn_milter.nightly.engines.java import cause_in, find_java
from knn_milter.parallel import Mapper

_ITEMS_PER_CORE = 16  # in one job: few enough that the driver holds little, and enough to pay for starting it


@contextlib.contextmanager
def spark_mapper(master: str) -> Iterator[Mapper]:
    try:
        import pyspark
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException
    except ImportError:
        raise UserError(
            "the Spark engine needs PySpark: in the source folder run `make install EXTRAS=spark`, "
            'or pip install ".[spark]"'
        ) from None
    find_java("Spark")

    settings = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false", "spark.log.level": "ERROR"}
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("SPARK_HOME", os.path.dirname(pyspark.__file__))
        settings |= {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}
    try:
        with pyspark.SparkContext(
            master, "knn-milter", conf=pyspark.SparkConf().setAll(list(settings.items()))
        ) as spark:
            yield functools.partial(_map, spark)
    except (Py4JError, PySparkException) as error:
        raise UserError(f"Spark failed on nightly.spark_master {master!r}: {cause_in(str(error))}") from None


def _map(spark: Any, function: Callable[[Any, Any], Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
    broadcast, items = spark.broadcast(shared), iter(items)
    try:
        while group := list(itertools.islice(items, _ITEMS_PER_CORE * spark.defaultParallelism)):
            slices = min(len(group), spark.defaultParallelism)
            yield from spark.parallelize(group, slices).map(lambda item: function(broadcast.value, item)).collect()
    finally:
        broadcast.destroy()
