import re
from types import SimpleNamespace

import numpy as np
import pytest

from knn_milter.errors import UserError
from knn_milter.knn import Index
from knn_milter.knn.devices import gpu_likely
from knn_milter.knn.shared import shared_device
from tests.knn.cases import run_python

SUITE = ["-m", "pytest", "-q", "-p", "no:cacheprovider", "--confcutdir=tests/knn", "tests/knn/gpu_suite.py"]


def test_suite_in_the_simulator():
    run_python(*SUITE, NUMBA_ENABLE_CUDASIM="1")


@pytest.mark.skipif(not gpu_likely(), reason="needs an NVIDIA GPU and numba-cuda")
def test_suite_on_the_gpu():
    run_python(*SUITE, NUMBA_ENABLE_CUDASIM="0")


@pytest.mark.skipif(gpu_likely(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_a_clear_error():
    with pytest.raises(UserError, match="needs an NVIDIA GPU"):
        Index(np.zeros((1, 1), np.int8), "cuda")
    with pytest.raises(UserError, match="needs an NVIDIA GPU"), shared_device("cuda"):
        pass


@pytest.mark.parametrize("capability", [(8, 0), (9, 0)], ids=["sm_80", "sm_90"])
def test_kernels_compile_without_spills(capability, monkeypatch):
    pytest.importorskip("numba_cuda")
    from cuda.core import Linker, LinkerOptions, ObjectCode

    from knn_milter.knn.gpu import kernels
    from knn_milter.knn.gpu.toolkit import cuda

    # Numba asks the driver what to compile device functions for, even when it has been told.
    device = SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: device)
    words, keys, number = cuda.types.int32[::1], cuda.types.int64[::1], cuda.types.int64
    signatures = {
        kernels.place: (words, number, number, words, number),
        kernels.measure: (words, number, number, words, keys),
        kernels.reduce: (keys, number, number, number, keys),
        **dict.fromkeys(kernels.SCANS.values(), (words, number, number, words, number, number, keys)),
    }
    options = LinkerOptions(arch="sm_{}{}".format(*capability), ptxas_options=["-v"], verbose=True, no_cache=True)
    for kernel, signature in signatures.items():
        bounds = kernel.targetoptions.get("launch_bounds")
        ptx, _ = cuda.compile_ptx(kernel.py_func, signature, cc=capability, launch_bounds=bounds)
        linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
        linker.link("cubin")
        local_bytes = re.findall(r"(\d+) bytes (?:stack frame|spill)", linker.get_info_log())
        assert set(local_bytes) == {"0"}, linker.get_info_log()
        assert ".f64" not in ptx  # Numba turns to floats where signed and unsigned integers meet
        if kernel in kernels.SCANS.values():
            assert bounds and "dp4a" in ptx and "ld.global.nc.v4" in ptx
