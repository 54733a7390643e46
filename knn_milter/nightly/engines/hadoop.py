"""Running jobs on Hadoop MapReduce. The nodes need knn-milter installed, but are sent all their data.

One Java process, PythonJobs.java, submits all the jobs of a night. Their tasks start `hadoop_task.py`.
"""

import contextlib
import functools
import importlib.util
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import Any

from knn_milter import __version__
from knn_milter.errors import UserError
from knn_milter.nightly.engines.java import cause_in, find_java
from knn_milter.parallel import Job, Runner

_ADAPTER = Path(__file__).with_name("PythonJobs.java")
_LOCAL_JARS = ("hadoop-client-*", "slf4j-api-*", "jcl-over-slf4j-*", "log4j-api-*", "log4j-core-*", "log4j-slf4j2-*")
_FOR_OLD_NODES = ("-source", "8", "-target", "8")  # their Java may be older than this machine's


@contextlib.contextmanager
def hadoop_runner(classpath: str, python: str) -> Iterator[Runner]:
    """Without a `classpath`, Hadoop's local runner. Without a `python`, the tasks use this one."""
    with tempfile.TemporaryDirectory(prefix="knn-milter-") as name:
        folder, libraries = Path(name), classpath.strip() or _local_classpath()
        java = find_java("MapReduce")
        jar = _build_adapter(java, libraries, folder)
        settings = {"knn-milter.python": python or sys.executable, "knn-milter.version": __version__}
        if not classpath.strip():
            settings |= _local_settings(folder)
        command = [java, "-Dlog4j2.level=WARN", "-cp", f"{jar}{os.pathsep}{libraries}", _ADAPTER.stem]
        command += [f"-D{key}={value}" for key, value in settings.items()]
        with subprocess.Popen(command, bufsize=0, stdin=PIPE, stdout=PIPE, stderr=STDOUT, cwd=folder) as submitter:
            try:
                yield functools.partial(_run, submitter, folder / "job")
            finally:
                submitter.terminate()


def _local_classpath() -> str:
    """PySpark's jars hold Hadoop's client, and the local runner is part of that."""
    pyspark = importlib.util.find_spec("pyspark")
    if not pyspark or not pyspark.origin:
        raise UserError(
            "the MapReduce engine needs Hadoop: set nightly.hadoop_classpath, or in the source folder run "
            '`make install EXTRAS=mapreduce`, or pip install ".[mapreduce]"'
        )
    jars = Path(pyspark.origin).with_name("jars")
    return os.pathsep.join(str(jar) for pattern in _LOCAL_JARS for jar in jars.glob(pattern))


def _local_settings(folder: Path) -> dict[str, str]:
    return {
        # By default these are fixed names in /tmp, which the first user to run Hadoop would own.
        "hadoop.tmp.dir": str(folder / "hadoop"),
        "mapreduce.jobtracker.staging.root.dir": str(folder / "staging"),
        "mapreduce.client.progressmonitor.pollinterval": "50",
    }


def _build_adapter(java: str, libraries: str, folder: Path) -> Path:
    """A jar, for the Hadoop that will run it. Debian's Java runtime has the compiler, though no `javac`."""
    classes, jar = folder / "classes", folder / "adapter.jar"
    classes.mkdir()
    # The compiler takes its class path from Java, which alone expands the * in it.
    javac = [java, "-cp", libraries, "com.sun.tools.javac.Main", "-proc:none", *_FOR_OLD_NODES]
    done = subprocess.run([*javac, "-d", str(classes), str(_ADAPTER)], capture_output=True, errors="replace")
    if "package org.apache.hadoop" in done.stderr:
        raise UserError("nightly.hadoop_classpath lacks Hadoop's jars: set it to what `hadoop classpath` prints")
    if done.returncode:
        raise UserError(f"{java} cannot compile {_ADAPTER.name}, so install a whole JDK: {cause_in(done.stderr)}")
    with zipfile.ZipFile(jar, "w") as archive:
        for path in classes.iterdir():
            archive.write(path, path.name)
    return jar


def _run(submitter: subprocess.Popen[bytes], folder: Path, job: Job, items: Iterable[Any]) -> Any:
    assert submitter.stdin and submitter.stdout
    (folder / "items").mkdir(parents=True)
    (folder / "job").write_bytes(pickle.dumps(job))
    for number, item in enumerate(items):
        (folder / "items" / str(number)).write_bytes(pickle.dumps(item))
    with contextlib.suppress(BrokenPipeError):  # it has ended, and its log says why
        submitter.stdin.write(bytes(folder) + b"\n")
    log = b""
    for line in submitter.stdout:
        if line == b"done\n":
            result = pickle.loads((folder / "result").read_bytes())
            shutil.rmtree(folder)
            return result
        log += line
    raise UserError(f"Hadoop failed: {cause_in(log.decode(errors='replace'))}")
