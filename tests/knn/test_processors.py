"""The scan, compiled for each kind of x86 processor that this one can stand in for."""

import platform

import pytest
from llvmlite import binding

from tests.knn.cases import run_python

SCRIPT = """
from knn_milter.knn import layout, scan
from tests.knn.cases import KINDS, check_case
for kind in KINDS:
    for seed in range(14):
        layout.OUTLINE_BYTES = seed % 2 << 30
        check_case(kind, seed, 1500, [1, 6, 40], backend="cpu")
print(scan.search.inspect_asm(scan.search.signatures[0]))
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
@pytest.mark.parametrize(
    ("features", "instruction", "register"),
    [(["sse2"], "pmaddwd", "xmm"), (["avx2"], "vpmaddwd", "ymm"), (["avx512bw", "avx512vnni"], "vpdpbusd", "zmm")],
    ids=["sse2", "avx2", "vnni"],
)
def test_is_exact_and_vectorised(features, instruction, register, tmp_path):
    if not all(binding.get_host_cpu_features().get(feature) for feature in features):
        pytest.skip("this processor cannot run that code")
    assembly = run_python(
        "-c",
        SCRIPT,
        NUMBA_CPU_NAME="x86-64",
        NUMBA_CPU_FEATURES=",".join(f"+{feature}" for feature in features),
        NUMBA_CACHE_DIR=str(tmp_path),  # cached code cannot be inspected
    )
    assert any(line.split()[:1] == [instruction] and register in line for line in assembly.splitlines())
    assert features != ["sse2"] or "ymm" not in assembly
