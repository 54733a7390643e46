import json
import tarfile
from pathlib import Path

import pytest

from knn_milter.store.database import FORMAT
from tests.site import Site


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
        return [(verdict["id"], verdict["verdict"] == "spam") for verdict in verdicts]

    assert site.json("status")["examples"] == expected["status"]
    assert judged() == [(probe["id"], probe["spam"]) for probe in probes]
    site.run("export", tmp_path / "export")
    assert (tmp_path / "export/index.claims").read_text() == expected["claims"]
    assert site.run("learn", "--index", tmp_path / "export/index").startswith("0 added, 0 flipped")
    site.run("rollback")
    site.run("maintain")
    assert site.generation() == 3 and judged()[0][1]
