"""Spark and Hadoop keep the very references that the local engine keeps."""

import subprocess
import sys
import tempfile

import numpy as np
import pytest

from knn_milter.config.learning import Nightly
from knn_milter.errors import UserError
from knn_milter.knn import condense
from knn_milter.nightly.engines import hadoop
from knn_milter.nightly.engines.choice import LOCAL, open_engine
from tests.product.test_nightly import stored_model

CORE_SITE = """<configuration>
  <property><name>fs.defaultFS</name><value>viewfs://site/</value></property>
  <property><name>fs.viewfs.mounttable.site.link./user</name><value>file://{folder}/users</value></property>
  <property><name>hadoop.tmp.dir</name><value>{folder}/scratch</value></property>
  <property><name>mapreduce.jobtracker.staging.root.dir</name><value>{folder}/staging</value></property>
  <property><name>mapreduce.local.map.tasks.maximum</name><value>3</value></property>
</configuration>"""


def condensed(engine):
    """Few of the points differ, so that many doubts tie at the limit."""
    spam = np.arange(3000) % 2 == 0
    vectors = np.random.default_rng(0).normal(np.where(spam, 1, -1)[:, None], 3, (3000, 2)).astype(np.int8)
    search = condense.Kept(vectors[:0], np.empty(0), 5)
    return condense.in_rounds(vectors, spam, np.arange(3000) < 100, [0.9], 300, search, engine.condense)


@pytest.mark.parametrize("engine", ["spark", "mapreduce"])
def test_an_engine_keeps_the_same_references(site, engine):
    site.configure(nightly={"spark_master": "local-cluster[2,1,1024]", "fit_examples": 2000})
    site.train(1500, 1500)
    site.run("maintain", "--engine", "local")
    local = stored_model(site)
    subprocess.run(site.command("maintain", "--engine", engine, "--quiet"), check=True, timeout=500, cwd=site.folder)
    other = stored_model(site)
    assert site.generation() == 3 and 200 <= len(local.names) <= 500
    assert np.array_equal(local.names, other.names) and np.array_equal(local.references, other.references)


def test_the_reduce_does_not_depend_on_the_order_of_the_maps():
    found = [condense.Doubts(np.array(rows), np.array(doubt)) for rows, doubt in (([1, 2], [0.9, 0.8]), ([7], [0.8]))]
    for order in (found, found[::-1]):
        assert condense.most_doubtful(condense.Round(None, 0.5, 2), order).tolist() == [1, 2]


def test_hadoop_follows_a_sites_settings_with_many_maps_and_leaves_nothing(tmp_path, monkeypatch):
    """As on a cluster, the settings come by the class path, and the files go to a file system of Hadoop's own."""
    for name in ("settings", "jars", "users", "tmp"):
        (tmp_path / name).mkdir()
    (tmp_path / "settings/core-site.xml").write_text(CORE_SITE.format(folder=tmp_path))
    for number, jar in enumerate(hadoop._local_classpath().split(":")):
        (tmp_path / f"jars/{number}.jar").symlink_to(jar)
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho "$3" >>{tmp_path}/steps\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    expected = condensed(LOCAL)
    monkeypatch.setattr(condense, "_BLOCK", 1000)
    classpath = f"{tmp_path}/settings:{tmp_path}/jars/*"
    with open_engine(Nightly("mapreduce", hadoop_classpath=classpath, hadoop_python=str(python))) as engine:
        assert np.array_equal(condensed(engine), expected) and expected.sum() == 300
        [folder] = tmp_path.glob("users/*/*")
        assert folder.stat().st_mode & 0o777 == 0o700
    assert (tmp_path / "steps").read_text().split() == ["map", "map", "map", "reduce"]
    assert not folder.exists() and not any((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"hadoop_classpath": "/no/such/folder/*"}, "nightly.hadoop_classpath lacks Hadoop's jars"),
        ({"hadoop_python": "/no/such/python"}, "nightly.hadoop_python, /no/such/python, is not a program"),
        ({}, "but the job is from 0.0"),
    ],
)
def test_a_failure_of_hadoop_names_its_cause(settings, cause, monkeypatch):
    monkeypatch.setattr(hadoop, "__version__", "0.0")
    with pytest.raises(UserError, match=cause), open_engine(Nightly("mapreduce", **settings)) as engine:
        condensed(engine)


@pytest.mark.parametrize("engine", ["spark", "mapreduce"])
def test_without_pyspark_or_java_the_error_says_what_to_install(trained, monkeypatch, engine):
    monkeypatch.setenv("JAVA_HOME", str(trained.folder))
    assert "default-jre-headless" in trained.attempt("maintain", "--engine", engine).err
    monkeypatch.setitem(sys.modules, "pyspark", None)
    assert f"[{engine}]" in trained.attempt("maintain", "--engine", engine).err
