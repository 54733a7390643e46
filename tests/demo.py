"""`make demo`: learn synthetic mail, then send other synthetic mail through a private Postfix and the milter."""

import email
import email.policy

from tests.samples import samples
from tests.servers.postfix import Postfix
from tests.servers.serve import Serve
from tests.site import ENCODER

EXAMPLES, UNSEEN = 300, 3  # of each class


def main() -> None:
    print(f"Learning {EXAMPLES} synthetic spam and {EXAMPLES} synthetic ham messages, and starting the milter.")
    print("The first run compiles for a minute or so.", flush=True)
    settings, spam, ham = {"meaning": {"model": str(ENCODER)}}, samples(True, EXAMPLES), samples(False, EXAMPLES)
    with Serve(settings, spam=spam, ham=ham) as milter, Postfix(milter.socket) as postfix:
        print(f"Sending unseen messages to a private Postfix on 127.0.0.1:{postfix.port}.")
        for is_spam in (True, False):
            for raw in samples(is_spam, UNSEEN, seed=1):
                show("spam" if is_spam else "ham", postfix.deliver(raw))
    print("\nThe servers are stopped and their files removed. Synthetic mail is far easier than real mail.")


def show(label: str, delivered: bytes) -> None:
    print(f"\nSent as {label}, delivered with:")
    for name, value in email.message_from_bytes(delivered, policy=email.policy.default).items():
        if name in ("From", "Subject") or name.startswith("X-Spam"):
            print(f"    {name}: {value}")


if __name__ == "__main__":
    main()
