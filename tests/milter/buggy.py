"""knn-milter with bugs that a message's subject sets off: `python -m tests.milter.buggy`."""

import signal
import sys
import time

from knn_milter.cli import main
from knn_milter.service.scan import Scanner

scan = Scanner.scan


def buggy_scan(self, message, envelope):
    subject = message.header(b"subject")
    if subject == b"raise":
        raise ValueError(message.raw)
    if subject == b"sleep":
        time.sleep(1000)
    if subject == b"freeze":
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # as native code does, which nothing can break off
        time.sleep(1000)
    return scan(self, message, envelope)


if __name__ == "__main__":
    Scanner.scan = buggy_scan
    sys.exit(main())
