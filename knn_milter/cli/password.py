import argparse
import getpass
import sys

from knn_milter.config import Config
from knn_milter.errors import UserError
from knn_milter.store.password import set_password


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It asks twice at a terminal, and otherwise reads a line from standard input. All logins end."


def run(args: argparse.Namespace, config: Config) -> int:
    if sys.stdin.isatty():
        password = getpass.getpass("New password for the console: ")
        if password != getpass.getpass("Again: "):
            raise UserError("the two differ; nothing is changed")
    else:
        password = sys.stdin.buffer.readline().decode("utf-8-sig", "replace").rstrip("\r\n")
    set_password(config.state_dir, password)
    print("The password is set." + ("" if config.web.socket else " The console is off until web.socket is set."))
    return 0
