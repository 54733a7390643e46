"""Mapping on Spark. Executors need knn-milter installed, but are sent all their data and never open the store."""

import contextlib
import functools
import itertools
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from knn_milter.errors import UserError
from knn_milter.parallel import Mapper

_ITEMS_PER_CORE = 16  # in one job: few enough that the driver holds little, and enough to pay for starting it


@contextlib.contextmanager
def spark_mapper(master: str) -> Iterator[Mapper]:
    try:
        import pyspark
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException
    except ImportError:
        raise UserError('the Spark engine needs PySpark: in the source folder, run pip install ".[spark]"') from None
    if not shutil.which("java", path=os.path.join(home, "bin") if (home := os.environ.get("JAVA_HOME")) else None):
        raise UserError("the Spark engine needs Java 17 or later: install default-jre-headless, or set JAVA_HOME")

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
        lines = str(error).splitlines()
        cause = [line.strip() for line in lines if "Error: " in line or "Exception: " in line] or lines
        raise UserError(f"Spark failed on nightly.spark_master {master!r}: {cause[-1]}") from None


def _map(spark: Any, function: Callable[[Any, Any], Any], shared: Any, items: Iterable[Any]) -> Iterator[Any]:
    broadcast, items = spark.broadcast(shared), iter(items)
    try:
        while group := list(itertools.islice(items, _ITEMS_PER_CORE * spark.defaultParallelism)):
            slices = min(len(group), spark.defaultParallelism)
            yield from spark.parallelize(group, slices).map(lambda item: function(broadcast.value, item)).collect()
    finally:
        broadcast.destroy()
