import shutil

import pytest

from tests.samples import samples
from tests.servers.serve import Serve


@pytest.fixture(scope="package")
def taught(tmp_path_factory):
    """A state folder with a model. Tests that change it take `state` instead."""
    folder = tmp_path_factory.mktemp("taught") / "state"
    with Serve({"state_dir": str(folder), "milter": {"workers": 1}}) as milter:
        milter.learn(samples(True, 300), samples(False, 300))
    return str(folder)


@pytest.fixture(scope="module")
def milter(request, taught):
    """On that model, with the module's SETTINGS."""
    with Serve(request.module.SETTINGS | {"state_dir": taught}) as milter:
        yield milter


@pytest.fixture
def state(taught, tmp_path):
    return str(shutil.copytree(taught, tmp_path / "state"))
