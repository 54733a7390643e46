"""LMDB's reader slots, which a killed reader does not give back."""

import subprocess
import sys

from tests.servers.process import wait_for
from tests.servers.serve import Serve

TAKE_ALL_AND_DIE = """
import lmdb, os, sys
store, held = lmdb.open(sys.argv[1], readonly=True), []
try:
    while True:
        held.append(store.begin())
except lmdb.ReadersFullError:
    os._exit(0)
"""


def test_the_slots_of_dead_readers_are_freed():
    with Serve({"milter": {"workers": 1}}) as milter:
        subprocess.run([sys.executable, "-c", TAKE_ALL_AND_DIE, milter.state_dir], check=True)
        wait_for(lambda: milter.run("status", check=False).returncode == 0, "a free slot", 20)
