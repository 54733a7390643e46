import shutil

import pytest

from tests.site import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture(scope="session")
def trained_state(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("trained")).train().state


@pytest.fixture
def trained(site, trained_state):
    """A site that has imported 300 spam and 300 ham."""
    shutil.copytree(trained_state, site.state)
    return site
