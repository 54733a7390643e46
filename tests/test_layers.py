"""Each part of the package imports only from those below it, and each native library is imported in one place."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "knn_milter"
LAYERS = (
    "__main__", "cli", "daemon", "milter", "spamd", "web", "imap", "cluster", "dovecot", "front", "service",
    "nightly", "policy", "store", "model", "mta", "signals", "extract", "mail", "knn", "native", "cache", "files",
    "packing", "parallel", "progress", "config", "verdict", "text", "log", "failure", "processor", "errors", "__init__",
)  # fmt: skip
HOMES = {
    "uvloop": "daemon/worker.py",
    "prometheus_client": "daemon/metrics_page.py",
    "pycares": "signals/resolver.py",
    "sqlite3": "store/recent.py store/history/sqlite.py store/sqlite_wiping.py store/cluster/recent.py",
    "psycopg": "store/cluster/session.py",
    "spf": "signals/spf.py",
    "onnxruntime": "extract/encoder.py",
    "lmdb": "store/database.py",
    "pyspark": "nightly/engines/spark.py",
    "pypdfium2_raw": "mail/pdf_reader.py",
    "publicsuffixlist": "mail/domains.py",
    "cryptography": "signals/dkim/keys.py",
    "hyperscan": "extract/rules/scanner.py",
    "numba.cuda": "knn/gpu/toolkit.py",
}


def imports():
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((path.relative_to(PACKAGE), prefix + alias.name) for alias in node.names)
            elif isinstance(node, ast.Call) and ast.unparse(node.func) == "importlib.import_module":
                yield path.relative_to(PACKAGE), ast.unparse(node.args[0]).strip("'")


def test_imports_point_down():
    upward = []
    for path, name in imports():
        above = LAYERS[: LAYERS.index(path.parts[0].removesuffix(".py"))]
        if name.startswith("knn_milter.") and name.split(".")[1] in above:
            upward.append(f"{path} imports {name}")
    assert upward == []


@pytest.mark.parametrize(("library", "home"), HOMES.items())
def test_a_library_has_one_home(library, home):
    users = {str(path) for path, name in imports() if f"{name}.".startswith(f"{library}.")}
    assert users == set(home.split())
