import os
import platform
import subprocess

import pytest

from tests.servers.serve import COMMAND


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86 processor")
def test_a_processor_that_is_too_old_is_named():
    older = os.environ | {"GLIBC_TUNABLES": "glibc.cpu.hwcaps=-SSE4_2,-POPCNT"}
    done = subprocess.run([*COMMAND, "check", "-"], input="", env=older, capture_output=True, text=True)
    assert done.returncode == 2
    assert "this processor lacks SSE4.2, POPCNT" in done.stderr
