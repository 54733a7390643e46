import os
import re
import subprocess
import sys
from pathlib import Path

from knn_milter.policy import console_lists
from tests.site import Site

BACK_UP, RESTORE = re.findall(r"```sh\n(.*?)```", (Path(__file__).parents[2] / "docs/recipes.md").read_text(), re.S)


def follow(recipe, site, backup):
    etc = site.folder / "etc"
    etc.mkdir(exist_ok=True)
    places = f"settings={etc} state={site.state} backup={backup}"
    script = re.sub("^settings=.*", places, recipe, flags=re.M)
    script = script.replace("\nknn-milter ", f"\n{sys.executable} -m knn_milter -c {site.settings} ")
    subprocess.run(["sh", "-c", script], check=True)


def test_a_backup_runs_twice_and_restores(trained, tmp_path):
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/mine.yaml").write_text("# mine")
    (tmp_path / "safe").mkdir()
    backup, blocked = tmp_path / "safe/all.tar.gz", console_lists.Listed("pest.example", is_allowed=False)
    follow(BACK_UP, trained, backup)
    console_lists.add(trained.state, blocked)
    follow(BACK_UP, trained, backup)

    new = Site(tmp_path / "new")
    follow(RESTORE, new, backup)
    assert new.counts() == trained.counts() and console_lists.entries(new.state) == [blocked]
    assert (new.folder / "etc/mine.yaml").exists()
    assert os.listdir(backup.parent) == [backup.name] and backup.stat().st_mode & 0o777 == 0o600
