"""Fuzz the reading of mail, with Numba's bounds checks on: python -m benchmarks.fuzz [--minutes 20] [MAIL...]

Each input that breaks a promise of tests/extract/mutations.py is shrunk and saved. Exits 1 if there was one.
"""

import argparse
import os
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

# Mostly small inputs, with some that cross each limit on parts and bytes.
REPEATS = (1,) * 120 + (2, 3, 5, 20, 60, 250, 600, 3000)
HUGE = (1, 1, 300, 25_000, 250_000)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mail", nargs="*", type=Path, help="messages to start from, besides the synthetic ones")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--finds", type=Path, default=Path("fuzz-finds"), help="where failing inputs go")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_BOUNDSCHECK"] = "1"  # read when Numba is imported
        os.environ.setdefault("NUMBA_CACHE_DIR", cache)
        return fuzz(args)


def fuzz(args: argparse.Namespace) -> int:
    from tests.extract.mutations import check, mutated, seeds

    def fault(raw: bytes) -> str:
        try:
            check(raw, random.Random(0))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic in a Rust library is no Exception
            place = traceback.extract_tb(error.__traceback__)[-1]
            return f"{Path(place.filename).name}:{place.lineno}: {type(error).__name__}: {str(error)[:30]}"
        return ""

    rng, found = random.Random(args.seed), set()
    pools = [pool for pool in (seeds(), [path.read_bytes() for path in args.mail]) if pool]
    count, deadline = 0, time.monotonic() + args.minutes * 60
    while time.monotonic() < deadline:
        count += 1
        raw = mutated(rng.choice(rng.choice(pools)), rng, REPEATS if count % 500 else HUGE)
        if (kind := fault(raw)) and kind not in found:
            found.add(kind)
            step, give_up = len(raw) // 2, time.monotonic() + 10
            while step and time.monotonic() < give_up:
                for at in reversed(range(0, len(raw), step)):
                    if time.monotonic() < give_up and fault(raw[:at] + raw[at + step :]) == kind:
                        raw = raw[:at] + raw[at + step :]
                step //= 2
            args.finds.mkdir(exist_ok=True)
            (path := args.finds / f"{args.seed}-{count}.eml").write_bytes(raw)
            print(f"{kind}\n  {path}, {len(raw)} bytes: {raw[:300]!r}", flush=True)
    print(f"{count} inputs, {len(found)} kinds of fault")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
