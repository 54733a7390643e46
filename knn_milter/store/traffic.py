"""Hourly counts of the milter's verdicts: one small file, which the supervisor writes and the report reads."""

import json
import math
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from knn_milter.files import replace

FILE = "traffic.json"
HOUR = 3600
KEPT_HOURS = 90 * 24
SCORE_LIMIT = 30  # scores further from zero count at the end of the scale


class Bucket(NamedTuple):
    hour: int  # when it starts, in seconds since the epoch
    verdict: str  # spam, unsure or ham
    score: int  # rounded down, so 5 or more is spam


def score_bucket(score: float) -> int:
    return math.floor(max(-SCORE_LIMIT, min(score, SCORE_LIMIT)))


def read_traffic(state_dir: Path) -> Counter[Bucket]:
    """Messages in each bucket, oldest first. A missing or damaged file holds none."""
    try:
        rows = json.loads((state_dir / FILE).read_bytes())
        return Counter({Bucket(int(hour), str(label), int(score)): int(count) for hour, label, score, count in rows})
    except FileNotFoundError, ValueError, TypeError:
        return Counter()


def add_traffic(state_dir: Path, counts: Counter[Bucket]) -> None:
    """Add to the file and drop its oldest hours. After an OSError the file is as it was."""
    total = read_traffic(state_dir) + counts
    oldest = max((bucket.hour for bucket in counts), default=0) - KEPT_HOURS * HOUR
    rows = [(*bucket, count) for bucket, count in sorted(total.items()) if bucket.hour > oldest]
    replace(state_dir / FILE, json.dumps(rows, separators=(",", ":")).encode(), shared=True)
