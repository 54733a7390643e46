import shutil

import pytest

from tests.site import Site


@pytest.fixture(scope="package")
def trained_state(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("trained")).train(120, 120).state


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def trained(site, trained_state):
    shutil.copytree(trained_state, site.state)
    return site
