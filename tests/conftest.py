"""Fixtures for the private servers of tests/servers/. A test that needs one is skipped unless root runs it."""

import os

import pytest

from tests.servers.postfix import Postfix
from tests.servers.sendmail import Sendmail
from tests.servers.view import can_mount


@pytest.fixture(scope="session")
def root():
    if os.geteuid():
        pytest.skip("mail servers must be started by root: run `make test`")


@pytest.fixture(scope="session", params=[Postfix, Sendmail], ids=["postfix", "sendmail"])
def mta_class(request, root):
    """Runs a test behind each mail server: `with mta_class(milter.socket) as mta`."""
    return request.param


@pytest.fixture(scope="session")
def mounts(root):
    """For Dovecot, and for running knn-milter as another user."""
    if not can_mount():
        pytest.skip("this needs a mount namespace, which is not permitted here")
