"""Settings that hold text, when the administrator means to give none."""

import pytest

from knn_milter import config
from knn_milter.config.reader import read_file
from knn_milter.errors import UserError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "config.yaml"


@pytest.mark.parametrize("null", ["null", "Null", "~", ""])
def test_null_is_no_text(path, null):
    path.write_text(f"actions:\n  subject_tag: {null}\nmilter:\n  metrics: {null}\n  socket_group: {null}\n")
    assert config.load(path) == config.Config()


def test_a_key_and_quoted_text_are_never_null(path):
    path.write_text("NULL: 'null'")
    assert read_file(path, dict[str, str]) == {"NULL": "null"}


@pytest.mark.parametrize("word", ["false", "None", "yes"])
def test_a_truth_value_is_no_subject_tag(path, word):
    path.write_text(f"actions:\n  subject_tag: {word}\n")
    with pytest.raises(UserError, match=":2: actions.subject_tag: is the tag itself"):
        config.load(path)
