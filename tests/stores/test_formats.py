import dataclasses
import json
import tarfile
from pathlib import Path

import pytest

from knn_milter.mail.message import read_message
from knn_milter.model.example import Claim
from knn_milter.store import Store
from knn_milter.store.database import FORMAT
from tests.site import Site, letter


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_store_of_every_format_opens_whole(tmp_path, number):
    site = Site(tmp_path)
    site.state.mkdir()
    with tarfile.open(Path(__file__).with_name(f"format-{number}.tar.xz")) as archive:
        (site.state / "data.mdb").write_bytes(archive.extractfile("state/data.mdb").read())
        expected = json.load(archive.extractfile("expected.json"))
    probes = expected["probes"]

    def judged():
        verdicts = site.check([probe["message"].encode() for probe in probes])
        return [(verdict["id"], verdict["verdict"]) for verdict in verdicts]

    assert site.json("status")["examples"] == expected["status"]
    # Releases draw the edge of a near copy differently, so a spam at that edge may be only unsure.
    for (name, verdict), probe in zip(judged(), probes, strict=True):
        assert name == probe["id"] and (verdict != "ham" if probe["spam"] else verdict != "spam")
    assert judged()[0][1] == "spam"
    assert {each["user"] for each in site.json("status")["reporters"]} == {
        None,
        "sales@example.com",
        "desk@example.com",
    }
    site.run("export", tmp_path / "export")
    assert (tmp_path / "export/index.claims").read_text() == expected["claims"]
    assert site.run("learn", "--index", tmp_path / "export/index").startswith("0 added, 0 flipped")
    site.run("rollback")
    site.run("maintain")
    assert site.generation() == 3 and judged()[0][1] == "spam"


REPORT = Claim("desk@example.com", True, 1e9, True)
MISFILED = letter("hives", "lease a beehive today and collect honey dividends")


def with_a_wrong_id(site):
    with Store(site.state) as store:
        store.add([(dataclasses.replace(read_message(MISFILED), _id="ab" * 16), lambda _: (REPORT,))])
        with store.transaction(write=True) as txn:
            txn.set_meta(format=1)
    return site


def claims_by_id(site):
    with Store(site.state, readonly=True) as store:
        return {example.id: example.claims for example in store.snapshot()[1]}


@pytest.mark.parametrize("examples", [0, 30])
def test_maintain_gives_an_example_of_format_1_its_id(tmp_path, examples):
    site = Site(tmp_path)
    with_a_wrong_id(site.train(examples, examples) if examples else site)
    expected = claims_by_id(site)
    site.attempt("maintain", "--dry-run")
    assert claims_by_id(site) == expected
    assert site.attempt("maintain").status == (0 if examples else 2)
    expected[read_message(MISFILED).id] = expected.pop("ab" * 16)
    assert claims_by_id(site) == expected and site.flagged([MISFILED]) == [True]
    with Store(site.state) as store, store.transaction() as txn:
        assert txn.meta("format") == FORMAT
    assert site.run("forget", *site.files([MISFILED])) == f"1 forgotten: {examples} spam, {examples} ham\n"


def test_an_example_that_was_learned_again_before_the_migration_is_merged(tmp_path):
    site = with_a_wrong_id(Site(tmp_path))
    site.learn([], [MISFILED], "--user", "sales@example.com")
    site.attempt("maintain")
    ((first, last),) = claims_by_id(site).values()
    assert first == REPORT and last[:2] == ("sales@example.com", False) and site.counts() == (0, 1)


def test_an_export_of_format_1_keeps_the_claims_on_a_wrong_id(tmp_path):
    with_a_wrong_id(Site(tmp_path / "old")).run("export", tmp_path / "export")
    site = Site(tmp_path / "new")
    site.run("learn", "--index", tmp_path / "export/index")
    assert claims_by_id(site) == {read_message(MISFILED).id: (REPORT,)}
