from pathlib import Path

import pytest

from knn_milter import config
from knn_milter.config.writer import to_yaml
from knn_milter.errors import UserError

SHIPPED = Path(__file__).parents[2] / "etc/config.yaml"
CLEAN = 'milter:\n  socket_mode: "0640"\nnightly:\n  prune:\n    enabled: false\n    drop_gain: 0.00000001\n'


def load(tmp_path, content):
    path = tmp_path / "config.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return config.load(path)


def test_the_shipped_file_shows_every_default():
    assert SHIPPED.read_text() == to_yaml(config.Config(), comments=True)
    assert config.load(SHIPPED) == config.Config()


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-16"),
        CLEAN.upper(),
        "---\n# ours\n\n" + CLEAN.replace("\n", "  # why\n\n") + "model:\n",
        CLEAN.replace('"0640"', "0640").replace("false", "no").replace("0.00000001", "1e-8"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN) != config.Config()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("milter:\n  wrokers: 3\n", ":2: milter.wrokers: unknown key; did you mean milter.workers?"),
        ("workers: 3\n", "did you mean milter.workers?"),
        ("milter:\n  workers: many\n", "milter.workers: must be a whole number, not 'many'"),
        ("milter:\n  workers: 0\n", "milter.workers: must be at least 1"),
        ("engine:\n  backend: cdua\n", "did you mean 'cuda'?"),
        ("model:\n  theta: 1\n", "model.theta: must be above 0 and below 1"),
        ("model:\n  theta: nan\n", "model.theta: must be a number"),
        ("model: {k: 1}\nmodel: {k: 2}\n", ":2: model: is given twice"),
        ("milter:\n\tworkers: 3\n", "not tabs"),
        ("state_dir:/tmp/x\n", "a space after each colon"),
        (b"# caf\xe9\n", "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, said):
    with pytest.raises(UserError) as caught:
        load(tmp_path, content)
    assert str(tmp_path / "config.yaml") in str(caught.value) and said in str(caught.value)


def test_config_prints_settings_that_read_back(site, tmp_path):
    site.configure(model={"k": 7}, authserv_ids="mx.example.com")
    before = site.config
    assert before.state_dir == tmp_path / "state"
    assert load(tmp_path, site.run("config")) == before
