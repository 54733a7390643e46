"""The CPU that DKIM, ARC and DMARC take with all answers at hand, beside dkimpy's for the DKIM signature alone."""

import asyncio
import base64
import random
import time
from collections.abc import Awaitable, Callable, Iterator

import dkim

from knn_milter.config.authentication import Authentication
from knn_milter.signals.authenticator import Authenticator
from knn_milter.signals.results_header import header_value
from tests.authentication.mail import STRANGER, key_record, seal, sign

CHUNK_BYTES = 65535  # as mail servers send them
LARGE_BYTES = 20 << 20
HEAD = b"".join(b"X-Field-%d: some value that is about as long as most\r\n" % number for number in range(20))
HEAD += b"From: Shop <news@shop.example>\r\nTo: user@example.com\r\nSubject: This week\r\n\r\n"
LINES = [b'      <td class="item" style="padding: 0 8px">Some words about the next offer</td>\r\n', b"  </tr>\r\n"]
RECORDS = {"rsa": key_record("rsa").encode(), "ed": key_record("ed").encode(), "_dmarc": b"v=DMARC1; p=reject"}
SETTINGS = Authentication()


def cases() -> Iterator[tuple[str, bytes, str]]:
    """A name, a message, and a signal that it must give."""
    generator = random.Random(0)
    page = HEAD + b"".join(generator.choices(LINES, [2, 1], k=500))
    yield "30 KB of HTML, unsigned", page, "DMARC_FAIL"
    yield "the same, RSA 2048", sign(page), "DMARC_PASS"
    yield "the same, Ed25519", sign(page, selector="ed"), "DMARC_PASS"
    yield "the same, RSA for two domains", sign(sign(page), "sender.example"), "DMARC_PASS"
    yield "the same, only sealed", seal(page, "google.com"), "FORWARDED"
    attachment = base64.encodebytes(generator.randbytes(LARGE_BYTES * 3 // 4)).replace(b"\n", b"\r\n")
    yield "20 MB of base64", sign(HEAD + attachment), "DMARC_PASS"
    # These get the signature of the same canonical body, which dkimpy makes in reasonable time.
    yield (
        "20 MB of blanks",
        sign(HEAD + b" x\r\n").removesuffix(b" x\r\n") + b" \t" * (10 << 20) + b"x\r\n",
        "DMARC_PASS",
    )
    yield "20 MB of line ends", sign(HEAD + b"x\r\n") + b"\r\n" * (10 << 20), "DMARC_PASS"


async def txt(name: str) -> list[bytes]:
    return [RECORDS[name.partition(".")[0]]]


async def milliseconds(step: Callable[[], Awaitable[None]], repeats: int) -> float:
    """In the best of three passes."""
    passes = []
    for _ in range(3):
        started = time.process_time()
        for _ in range(repeats):
            await step()
        passes.append(time.process_time() - started)
    return 1000 * min(passes) / repeats


async def measure(name: str, raw: bytes, signal: str) -> None:
    parsed, body = dkim.rfc822_parse(raw.partition(b"\r\n\r\n")[0])[0], raw.partition(b"\r\n\r\n")[2]
    fields = [(name, value.removesuffix(b"\r\n")) for name, value in parsed]
    chunks = [body[at : at + CHUNK_BYTES] for at in range(0, len(body), CHUNK_BYTES)]

    async def ours() -> None:
        authenticator = Authenticator(SETTINGS)
        for field in fields:
            authenticator.take_field(*field)
        for chunk in chunks:
            authenticator.take_body(chunk)
        findings = await authenticator.finish(txt, STRANGER)
        header_value(SETTINGS.authserv_id, findings)
        assert signal in findings.found

    async def theirs() -> None:
        assert dkim.verify(raw, dnsfunc=lambda name, timeout: RECORDS[name.decode().partition(".")[0]])

    is_small = len(raw) < LARGE_BYTES
    own = await milliseconds(ours, 500 if is_small else 1)
    row = f"{name}: {own:.3f} ms"
    if raw.startswith(b"DKIM") and (is_small or "base64" in name):
        peer = await milliseconds(theirs, 20 if is_small else 1)
        row += f", dkimpy {peer:.1f} ms, ratio {peer / own:.0f}"
    print(row)


if __name__ == "__main__":
    for case in cases():
        asyncio.run(measure(*case))
