import pytest

from knn_milter.config.learning import Rules
from knn_milter.extract.rules import load_rules


@pytest.fixture
def own_rules(tmp_path, monkeypatch):
    """Loads a site's rule file, with a cache of its own, and returns the rules that are not built in."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    built_in = load_rules(Rules())

    def load(text, **settings):
        path = tmp_path / "local.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tuple(rule for rule in load_rules(Rules(files=(path,), **settings)) if rule not in built_in)

    return load
