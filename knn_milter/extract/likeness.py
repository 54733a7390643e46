"""What a near copy of a message is known by: its word pairs, less what a campaign varies from copy to copy."""

import re
import zlib

import numpy as np
from numpy.typing import NDArray

from knn_milter.extract.tokens import IN_WORD, hash_step, mixed
from knn_milter.mail.addresses import address
from knn_milter.mail.content import Content
from knn_milter.mail.domains import site
from knn_milter.mail.message import Message
from knn_milter.native.bytewise import Bytes, skip_to
from knn_milter.native.jit import helper, kernel

WORDS = 16  # of 64 bits, in the set of pairs
SET_BITS = 64 * WORDS
DIGEST_BYTES = 16
END_PAIRS = 12
NO_PAIR = 0xFFFF
LIKENESS = np.dtype(
    [
        ("pairs", np.uint64, WORDS),  # a set: each pair, link host and file name turns one bit on
        ("digest", np.uint8, DIGEST_BYTES),  # its MinHash; 0 for an empty bin
        ("subject", np.uint16, END_PAIRS),  # the bits of the subject's first pairs
        ("opening", np.uint16, END_PAIRS),  # of the text's first
        ("ending", np.uint16, END_PAIRS),  # and of its last, if the end was read
        ("sender", np.uint32),  # a hash of the From address; 0 without a From
    ],
    align=True,
)
Likenesses = NDArray[np.void]

_TEXT_PAIRS, _TEXT_BYTES = 250, 6000
_OTHER_PAIRS = 30  # of the subject, and of the file names
_HOSTS, _HOST_BITS = 4, 3  # the first links that count, and how many pairs a host is worth
_SPACE, _AT, _SLASH, _NINE, _DOT, _NEWLINE = b" @/9.\n"
_FIRST_CJK, _LAST_CJK = 0xE3, 0xE9  # lead bytes of UTF-8; each such character is a word
_LINKED_HOST = re.compile(rb"^https?://(?:[^/?#@ \n]*+@)?([^/?#: \n]++)", re.M | re.I)


def describe(message: Message, content: Content, likenesses: Likenesses, row: int) -> None:
    """Fill one row."""
    subject, text = content.subject, content.text
    if content.enclosed_at >= 0 and message.parts[0].type == b"multipart/report":
        subject, text = b"", text[content.enclosed_at :]  # all bounces have the same notice
    author = message.header(b"from")
    sender = zlib.crc32(address(author) or author)
    _describe(subject, text, content.attachments, content.links, sender, likenesses, row)


def links_elsewhere(message: Message, content: Content) -> bool:
    """Whether a link leads to another site than the sender's."""
    home = site(address(message.header(b"from")).rpartition(b"@")[2])
    return any(site(host) != home for host in _LINKED_HOST.findall(content.links))


@kernel
def _describe(
    subject: bytes, text: bytes, attachments: bytes, links: bytes, sender: int, likenesses: Likenesses, row: int
) -> None:
    likeness = likenesses[row]
    likeness["sender"] = sender
    hashes = np.empty(_TEXT_PAIRS + 2 * _OTHER_PAIRS + _HOSTS * _HOST_BITS, np.uint64)
    text_end = _pairs(text, _TEXT_PAIRS, hashes, 0)
    subject_end = _pairs(subject, _OTHER_PAIRS, hashes, text_end)
    size = _hosts(links, hashes, _pairs(attachments, _OTHER_PAIRS, hashes, subject_end))

    is_whole = text_end < _TEXT_PAIRS and len(text) <= _TEXT_BYTES
    _keep_bits(hashes[:text_end], likeness["opening"])
    _keep_bits(hashes[max(text_end - END_PAIRS, 0) if is_whole else text_end : text_end], likeness["ending"])
    _keep_bits(hashes[text_end:subject_end], likeness["subject"])

    pairs, digest = likeness["pairs"], likeness["digest"]
    pairs[:], digest[:] = 0, 0
    greatest = np.zeros(DIGEST_BYTES, np.uint64)
    for value in hashes[:size]:
        bit = _bit(value)
        pairs[bit // 64] |= np.uint64(1) << np.uint64(bit % 64)
        place = bit % DIGEST_BYTES
        if value > greatest[place]:
            greatest[place] = value
            digest[place] = max(np.uint8(value >> np.uint64(32)), np.uint8(1))


@helper
def _bit(value: np.uint64) -> int:
    return np.int64(value >> np.uint64(40)) % SET_BITS  # type: ignore[return-value]


@helper
def _keep_bits(hashes: NDArray[np.uint64], bits: NDArray[np.uint16]) -> None:
    for at in range(END_PAIRS):
        bits[at] = _bit(hashes[at]) if at < len(hashes) else NO_PAIR


@helper
def _pairs(text: Bytes, most: int, hashes: NDArray[np.uint64], size: int) -> int:
    """Append a hash for each word and the one before it. Links, addresses and numbers are passed over."""
    word = previous = np.uint64(0)
    varies = False
    end, full = min(len(text), _TEXT_BYTES), size + most
    for at in range(end + 1):
        byte = text[at] if at < end else _SPACE
        if byte <= _SPACE or _FIRST_CJK <= byte <= _LAST_CJK:
            if word and not varies:
                hashes[size] = mixed(hash_step(mixed(previous), word))
                size, previous = size + 1, word
                if size == full:
                    break
            word, varies = np.uint64(0), False
        varies |= (_SLASH <= byte <= _NINE) | (byte == _AT)
        word = hash_step(word, IN_WORD[byte]) if IN_WORD[byte] else word
    return size


@helper
def _hosts(links: Bytes, hashes: NDArray[np.uint64], size: int) -> int:
    """Append hashes for the last two labels of the first links' hosts: a phish may differ in nothing else."""
    line = 0
    for _ in range(_HOSTS):
        line_end = skip_to(links, line, len(links), _NEWLINE)
        at = skip_to(links, line, line_end, _SLASH) + 2
        if at >= line_end:
            break
        label = before = np.uint64(0)
        while at < line_end and links[at] > _SPACE and links[at] != _SLASH:
            if links[at] == _DOT:
                before, label = label, np.uint64(0)
            else:
                label = hash_step(label, IN_WORD[links[at]])
            at += 1
        for salt in range(_HOST_BITS):
            hashes[size] = mixed(hash_step(mixed(hash_step(mixed(before), label)), salt))
            size += 1
        line = line_end + 1
    return size
