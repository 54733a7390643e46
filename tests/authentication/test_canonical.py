import hashlib
import random
import tracemalloc

import pytest
from dkim.canonicalization import Relaxed, Simple

from knn_milter.signals.dkim.canonical import BodyHash, Field, canonical_head

PIECES = [b" ", b"  ", b"\t", b"\r", b"\n", b"\r\n", b"\r\n", b"a", b"\0", b"\x0c", b"\xff", b"some plain words" * 5]


@pytest.mark.parametrize("form", [Simple, Relaxed])
def test_a_streamed_body_is_what_dkimpy_makes_of_the_whole(form):
    generator = random.Random(1)
    for _ in range(5000):
        body = b"".join(generator.choices(PIECES, k=generator.choice([0, 1, 3, 10, 60])))
        whole = body.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        # dkimpy would keep blanks at the end of a last line that lacks its line end. OpenDKIM does not.
        expected = form.canonicalize_body(whole + b"\r\n")
        body_hash, at = BodyHash(form is Relaxed), 0
        while at < len(body):
            size = generator.choice([0, 1, 2, 7, 100, 1000])
            body_hash.update(body[at : at + size])
            at += size
        assert body_hash.finish() == (hashlib.sha256(expected).digest(), len(expected)), body


@pytest.mark.parametrize("form", [Simple, Relaxed])
def test_fields_are_as_dkimpy_has_them(form):
    generator = random.Random(2)
    for _ in range(2000):
        values = [b"".join(generator.choices([b" ", b"\t", b"\r\n ", b"\r\n\t", b"a:", b"\xff"], k=6)) for _ in "ab"]
        theirs = form.canonicalize_headers([(b"X-Name", value + b"\r\n") for value in values])
        expected = b"".join(b"%b:%b" % field for field in theirs).removesuffix(b"\r\n")
        for line_end in (b"\r\n", b"\n"):
            fields = [Field(b"X-Name", value.replace(b"\r\n", line_end)) for value in values]
            assert canonical_head(fields, form is Relaxed) == expected


@pytest.mark.parametrize(("filler", "canonical"), [(b" \t", b""), (b"\n\n", b"\r\n\r\n"), (b" \n", b"\r\n")])
def test_a_body_of_blanks_or_line_ends_takes_little_memory(filler, canonical):
    expected = hashlib.sha256(canonical * (100 << 15) + b" x\r\n").digest()
    body_hash = BodyHash(True)
    body_hash.update(b" ")  # compiles
    tracemalloc.start()
    for _ in range(100):
        body_hash.update(filler * (1 << 15))
    body_hash.update(b" x")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert body_hash.finish().sha256 == expected and peak < 1 << 20
