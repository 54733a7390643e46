"""knn-milter with bugs that a message's subject sets off: `python -m tests.milter.buggy`."""

import signal
import sys
import time

from knn_milter.classify import Classifier
from knn_milter.cli import main

weigh = Classifier.weigh


def buggy_weigh(self, message):
    subject = message.header(b"subject")
    if subject == b"raise":
        raise ValueError(message.raw)
    if subject == b"sleep":
        time.sleep(1000)
    if subject == b"freeze":
        signal.signal(signal.SIGALRM, signal.SIG_IGN)  # as native code does, which nothing can break off
        time.sleep(1000)
    return weigh(self, message)


if __name__ == "__main__":
    Classifier.weigh = buggy_weigh
    sys.exit(main())
