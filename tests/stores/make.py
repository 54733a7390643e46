"""`python -m tests.stores.make` writes a store in today's format, for every later release to open.

Run it once for each new format. Never make an older archive again.
"""

import json
import tarfile
import tempfile
from pathlib import Path

from knn_milter.store.database import FORMAT
from tests.samples import samples
from tests.site import ENCODER, Site, letter


def main():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder), meaning={"model": str(ENCODER)}).train(25, 25)
        report, mistake = letter("hives", "lease a beehive today and collect honey dividends"), letter("slip", "oops")
        site.learn([], samples(True, 1), "--user", "sales@example.com")
        site.run("maintain")
        site.learn([report, mistake], [], "--user", "desk@example.com")
        site.run("forget", *site.files([mistake]))
        site.run("export", site.folder / "export")
        probes = [report, *samples(True, 3, seed=1), *samples(False, 3, seed=1)]
        expected = {
            "status": site.json("status")["examples"],
            "claims": (site.folder / "export/index.claims").read_text(),
            "probes": [
                {"message": raw.decode(), "id": verdict["id"], "spam": verdict["verdict"] == "spam"}
                for raw, verdict in zip(probes, site.check(probes), strict=True)
            ],
        }
        (site.folder / "expected.json").write_text(json.dumps(expected))
        with tarfile.open(Path(__file__).with_name(f"format-{FORMAT}.tar.xz"), "x:xz") as archive:
            for name in ("state/data.mdb", "expected.json"):
                archive.add(site.folder / name, name)


if __name__ == "__main__":
    main()
