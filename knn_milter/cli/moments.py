"""A time as an argument."""

import argparse

from knn_milter.text import parse_moment

MOMENT_HELP = "a local time such as 2027-01-31 or 2027-01-31T14:30, or a while ago such as 90m, 2h or 3d"


def moment(text: str) -> float:
    try:
        return parse_moment(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
