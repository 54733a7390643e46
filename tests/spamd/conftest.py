import shutil

import pytest

from tests.site import Site
from tests.spamd.clients import Spamd


@pytest.fixture(scope="package")
def taught(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("taught")).train()


@pytest.fixture
def site(taught, tmp_path):
    """A copy, for tests that change the store or the settings."""
    shutil.copytree(taught.state, tmp_path / "state")
    return Site(tmp_path)


@pytest.fixture(scope="package")
def spamd(taught):
    with Spamd({"state_dir": str(taught.state)}) as spamd:
        yield spamd
        assert "error" not in spamd.log()
