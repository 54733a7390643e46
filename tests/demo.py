"""`make demo`: learn synthetic mail, then send other synthetic mail through a private Postfix and the milter.

It leaves its store and its history in .demo/, or in the folder that it is given, for the console.
"""

import email
import email.policy
import secrets
import shutil
import sys
from pathlib import Path

import yaml

from tests.samples import samples
from tests.servers.postfix import Postfix
from tests.servers.serve import Serve
from tests.site import ENCODER

EXAMPLES, SHOWN, UNSEEN = 300, 3, 30  # of each class
FOLDER = Path(__file__).resolve().parents[1] / ".demo"
CONSOLE = "127.0.0.1:7839"
USERS = ("sales@example.com", "support@example.com", "office@example.org")


def main(folder: Path) -> None:
    print(f"Learning {EXAMPLES} synthetic spam and {EXAMPLES} synthetic ham messages, and starting the milter.")
    print("The first run compiles for a minute or so.", flush=True)
    shutil.rmtree(folder / "state", ignore_errors=True)
    folder.mkdir(exist_ok=True)
    password, settings = secrets.token_hex(8), {"state_dir": str(folder / "state"), "history": {"copies": "all"}}
    settings["meaning"] = {"model": str(ENCODER)}
    with (
        Serve(settings, spam=samples(True, EXAMPLES), ham=samples(False, EXAMPLES)) as milter,
        Postfix(milter.socket) as postfix,
    ):
        print(f"Sending unseen messages to a private Postfix on 127.0.0.1:{postfix.port}.")
        spam, ham = samples(True, UNSEEN, seed=1), samples(False, UNSEEN, seed=1)
        for number, pair in enumerate(zip(spam, ham, strict=True)):
            for label, raw in zip(("spam", "ham"), pair, strict=True):
                delivered = postfix.deliver(raw, recipients=[USERS[number % len(USERS)]])
                if number < SHOWN:
                    show(label, delivered)
        milter.run("learn", "--spam", "-", "--user", USERS[0], input=spam[0])
        milter.run("password", input=password.encode())
    write_settings(folder, settings)
    print("\nThe servers are stopped. Synthetic mail is far easier than real mail.")
    print(f"To search, explain and correct these {2 * UNSEEN} verdicts in the console, run\n\n    make demo-console\n")
    print(f"and open http://{CONSOLE}/ with the password {password}")


def write_settings(folder: Path, settings: dict) -> None:
    own = {"milter": {"socket": "inet:127.0.0.1:7838", "workers": 1}, "dns": {"enabled": False}}
    (folder / "config.yaml").write_text(yaml.safe_dump(settings | own | {"web": {"socket": f"inet:{CONSOLE}"}}))


def show(label: str, delivered: bytes) -> None:
    print(f"\nSent as {label}, delivered with:")
    for name, value in email.message_from_bytes(delivered, policy=email.policy.default).items():
        if name in ("From", "Subject") or name.startswith("X-Spam"):
            print(f"    {name}: {value}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute() if sys.argv[1:] else FOLDER)
