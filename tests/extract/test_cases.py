"""One message for each way in which reading has gone wrong, with its right result in cases/cases.json."""

import json
from pathlib import Path

import pytest

from tests.site import Site

FOLDER = Path(__file__).with_name("cases")


@pytest.mark.parametrize("case", json.loads((FOLDER / "cases.json").read_bytes()), ids=lambda case: case["kind"])
def test_case(case, tmp_path):
    seen = Site(tmp_path, **case.get("config", {})).json("explain", FOLDER / case["file"])
    assert [words for words in case.get("must_read", []) if words not in seen["text"]] == []
    assert [words for words in case.get("must_not_read", []) if words in seen["text"]] == []
    assert set(case.get("must_fire", [])) <= set(seen["rules"])
    assert set(case.get("must_not_fire", [])).isdisjoint(seen["rules"])
    assert case.get("expect") in (None, f"reason={seen['reason']}")
