"""The program that reads PDFs for `pdf`. It is run by its path, and imports nothing of the package.

PDFium is native code, and mail is hostile. So each PDF is read in a child of this process that has little time and
memory, can open no file or socket, and never sees another message.

A request is a length and the PDF. The answer is a series of records, each a kind, a length and UTF-8. They are sent
page by page, so that a bad page does not cost those before it. The last is DONE or FAILED.
"""

import contextlib
import ctypes
import os
import resource
import signal
import struct
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

LENGTH, RECORD = struct.Struct("!I"), struct.Struct("!cI")
TEXT, LINK, DONE, FAILED = b"t", b"l", b"d", b"f"

CPU_SECONDS = 0.3
MEMORY_BYTES = 512 << 20
PAGES = 5
PAGE_CHARACTERS = 8000
PAGE_LINKS = 100
LINK_BYTES = 4096
_WALL_SECONDS = 10  # in case the process that asked is gone


def _page_text(pdfium: Any, page: Any) -> bytes:
    text = pdfium.FPDFText_LoadPage(page)
    count = min(pdfium.FPDFText_CountChars(text), PAGE_CHARACTERS)
    if count <= 0:
        return b""
    units = (ctypes.c_ushort * (2 * count + 1))()
    written = pdfium.FPDFText_GetText(text, 0, count, units)
    return bytes(units)[: 2 * written].decode("utf-16", "ignore").encode()


def _page_links(pdfium: Any, document: Any, page: Any) -> Iterator[bytes]:
    position, link, target = ctypes.c_int(0), pdfium.FPDF_LINK(), ctypes.create_string_buffer(LINK_BYTES)
    for _ in range(PAGE_LINKS):
        if not pdfium.FPDFLink_Enumerate(page, position, link):
            return
        action = pdfium.FPDFLink_GetAction(link)
        if action and 1 < pdfium.FPDFAction_GetURIPath(document, action, target, LINK_BYTES) <= LINK_BYTES:
            yield target.value


def _read(pdfium: Any, data: bytes, answers: BinaryIO) -> None:
    document = pdfium.FPDF_LoadMemDocument(data, len(data), None)
    for number in range(min(pdfium.FPDF_GetPageCount(document), PAGES) if document else 0):
        if page := pdfium.FPDF_LoadPage(document, number):
            for link in _page_links(pdfium, document, page):
                _send(answers, LINK, link)
            _send(answers, TEXT, _page_text(pdfium, page))


def _send(answers: BinaryIO, kind: bytes, content: bytes = b"") -> None:
    answers.write(RECORD.pack(kind, len(content)) + content)
    answers.flush()


def _confine() -> None:
    os.close(sys.stdin.fileno())
    for limit in (resource.RLIMIT_NOFILE, resource.RLIMIT_FSIZE, resource.RLIMIT_NPROC, resource.RLIMIT_CORE):
        resource.setrlimit(limit, (0, 0))
    with contextlib.suppress(ValueError):  # it is lower already
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    # CPU time, so that a busy machine reads what an idle one does.
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
    signal.alarm(_WALL_SECONDS)


def _load_pdfium() -> Any:
    import pypdfium2_raw as pdfium

    # With none of the system's fonts, every machine reads the same text.
    no_folders = (ctypes.POINTER(ctypes.c_char) * 1)()
    pdfium.FPDF_InitLibraryWithConfig(pdfium.FPDF_LIBRARY_CONFIG(version=2, m_pUserFontPaths=no_folders))
    "".encode("utf-16")  # a child could not load the codec
    return pdfium


def main() -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in (signal.SIGPROF, signal.SIGALRM, signal.SIGCHLD, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    pdfium, requests, answers = _load_pdfium(), sys.stdin.buffer, sys.stdout.buffer
    while len(header := requests.read(LENGTH.size)) == LENGTH.size:
        data = requests.read(*LENGTH.unpack(header))
        if not (child := os.fork()):
            status = 1
            try:
                _confine()
                _read(pdfium, data, answers)
                status = 0
            finally:
                os._exit(status)
        _send(answers, FAILED if os.waitpid(child, 0)[1] else DONE)


if __name__ == "__main__":
    main()
