"""Faults under load, behind Postfix with the documented `milter_default_action = accept`."""

import shutil
from contextlib import contextmanager

import pytest

from tests.milter import faults
from tests.milter.load import Load
from tests.milter.mail import HAM, SPAM, ask
from tests.servers.postfix import Postfix
from tests.servers.serve import Serve


@contextmanager
def under_load(state, **options):
    with (
        Serve({"state_dir": str(state), "milter": {"deadline": 3}}, **options) as milter,
        Postfix(milter.socket, settings={"milter_default_action": "accept"}) as postfix,
    ):
        before = ask(milter, SPAM[0])
        with Load(postfix, SPAM + HAM, connections=8, pause=0.05) as load:
            load.wait_for_verdicts()
            yield milter, load
            load.wait_for_verdicts()
        assert (load.refused, load.lost, load.tally["doubled"]) == ([], 0, 0)
        assert ask(milter, SPAM[0]) == before


def test_reloads_lost_clients_and_a_damaged_store_cost_no_verdict(root, state):
    with under_load(state) as (milter, load):
        for fault in (faults.reload, faults.bad_reload, faults.drop_clients, faults.damage_store):
            fault(milter)
            load.wait_for_verdicts()
    assert set(load.tally) == {"judged"}


@pytest.mark.parametrize("fault", [faults.kill_worker, faults.hang_worker, faults.kill_supervisor, faults.restart])
def test_mail_flows(root, state, fault):
    with under_load(state) as (milter, _):
        fault(milter)


def test_a_full_or_read_only_disk(root, taught, tmp_path):
    with faults.own_disk(tmp_path) as mounted:
        if not mounted:
            pytest.skip("needs the right to mount a file system")
        with under_load(shutil.copytree(taught, tmp_path / "state")) as (milter, load):
            faults.fill_disk(milter)
            load.wait_for_verdicts()
            faults.protect_disk(milter)


def test_a_damaged_kernel_cache(root, state, tmp_path):
    with under_load(state, cwd=faults.own_package(tmp_path)) as (milter, _):
        faults.damage_kernel_cache(milter)
