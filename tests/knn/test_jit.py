"""The disk cache, tried on a small package built round a copy of jit.py."""

import os
import shutil

import pytest

from knn_milter.native import jit
from tests.knn.cases import run_python

SOURCES = {
    "constants.py": "STEP = 1",
    "callee.py": """
from demo.constants import STEP
from demo.knn.jit import kernel
@kernel(inline="always")
def inner(x):
    return x + STEP
""",
    "caller.py": """
from demo.callee import inner
from demo.knn.jit import kernel
@kernel
def outer(x):
    return inner(x) * 2
@kernel
def hashed(text):
    return hash(text)
""",
}
CALL = "from demo.caller import outer; print(outer(10), 'cached' if outer.stats.cache_hits else 'compiled')"


@pytest.fixture
def package(tmp_path):
    (tmp_path / "demo/knn").mkdir(parents=True)
    shutil.copy(jit.__file__, tmp_path / "demo/knn")
    for name, source in SOURCES.items():
        (tmp_path / "demo" / name).write_text(source)
    return tmp_path / "demo"


def call(package, script=CALL, **environment):
    folders = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(package.parent / "home")}
    return run_python("-B", "-c", script, cwd=package.parent, **(folders | environment))


def test_damaged_files_are_repaired(package):
    assert call(package) == "22 compiled"
    (path,) = package.rglob("*.nbc")
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]):
        path.write_bytes(damaged)
        assert call(package) == "22 compiled"
    assert call(package) == "22 cached"


def test_changes_in_other_files_are_noticed(package):
    assert call(package) == "22 compiled"
    (package / "callee.py").write_text(SOURCES["callee.py"].replace("+ STEP", "+ STEP + 100"))
    assert call(package) == "222 compiled"
    (package / "constants.py").write_text("STEP = 2")
    assert call(package) == "224 compiled"
    (package / "unrelated.py").write_text("OTHER = 1")
    assert call(package) == "224 cached"


def test_the_next_folder_serves_and_none_is_needed(package):
    (package / "__pycache__").touch()  # a file in the way stops even root
    assert call(package, XDG_CACHE_HOME=str(package / "__pycache__")) == "22 compiled"
    assert not list(package.parent.rglob("*.nbc"))
    assert [call(package), call(package)] == ["22 compiled", "22 cached"]


def test_what_lies_beside_the_source_is_read_whichever_folder_is_chosen(package):
    assert call(package) == "22 compiled"
    assert call(package, NUMBA_CACHE_DIR=str(package / "chosen")) == "22 cached"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_code_that_another_user_wrote_is_not_run(package):
    assert call(package) == "22 compiled"
    (path,) = package.rglob("*.nbc")
    os.chown(path, 5001, 5001)
    assert call(package) == "22 compiled"


def test_a_failed_write_leaves_nothing_behind(package):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)); "
    assert call(package, full + CALL, NUMBA_CACHE_DIR=str(package / "chosen")) == "22 compiled"
    assert [path.is_dir() for path in (package / "chosen").rglob("*")] == [True]


def test_cached_code_finds_the_symbols_that_the_compiler_defines(package):
    script = "from demo.caller import hashed; print(hashed('spam') == hash('spam'), len(hashed.stats.cache_hits))"
    assert [call(package, script), call(package, script)] == ["True 0", "True 1"]
