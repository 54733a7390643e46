"""What Spark and Hadoop have in common: they need Java, and bury the cause of a failure in long output."""

import os
import re
import shutil

from knn_milter.errors import UserError

_CAUSE = re.compile(r"Error: |Exception: |: error: ")


def find_java(engine: str) -> str:
    home = os.environ.get("JAVA_HOME")
    if java := shutil.which("java", path=os.path.join(home, "bin") if home else None):
        return java
    raise UserError(f"the {engine} engine needs Java 17 or later: install default-jre-headless, or set JAVA_HOME")


def cause_in(output: str) -> str:
    """In a stack trace, Java's or Python's, the last exception is the one that says most."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    return ([line for line in lines if _CAUSE.search(line)] or lines or ["it gave no reason"])[-1]
