"""Every way of keeping mail gives the messages that the plain files give."""

import base64
import bz2
import gzip
import lzma
import mailbox
import os
import pickle
import random
import subprocess
import sys
import tracemalloc
from compression import zstd

import lz4.block
import lz4.frame
import pytest

from knn_milter.errors import UserError
from knn_milter.mail.message import read_message
from knn_milter.mail.sources import find, mbox, read, read_index

FROM_LINE = b"From sender@example.org Mon Mar  2 10:00:00 2026\n"
QUOTED = b"From old@example.org Sun Mar  1 09:00:00 2026\nSubject: quoted\n\nolder text\n"


def mail(number, body=b"Hello.\n", headers=b""):
    return b"From: sender@example.org\nSubject: number %d\n%b\n%b" % (number, headers, body)


MAIL = [mail(0), mail(1, b"One.\n\nFrom here on, at 10:30\nnote: more\n"), mail(2, b">From a quote\ncaf\xe9\n")]


def as_mbox(messages):
    escaped = (raw.replace(b"\n>From ", b"\n>>From ").replace(b"\nFrom ", b"\n>From ") for raw in messages)
    return b"".join(FROM_LINE + raw + b"\n" for raw in escaped)


def ids(messages):
    return [read_message(raw).id for raw in messages]


def found(*sources, **options):
    items = pickle.loads(pickle.dumps(find([str(source) for source in sources])))
    return [(each.source, each.message.id) for item in items for each in read(item, **options)]


def found_ids(*sources, **options):
    return [id for _, id in found(*sources, **options)]


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def save(name, data):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
        return name

    return save


def dovecot_lz4(data, size=1 << 16):
    blocks = (lz4.block.compress(data[at : at + size], store_size=False) for at in range(0, len(data), size))
    return b"Dovecot-LZ4\r*\x9b\xc5" + size.to_bytes(4) + b"".join(len(block).to_bytes(4) + block for block in blocks)


PACKERS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lambda data: lzma.compress(data, preset=0),
    "zstd": zstd.compress,
    "lz4": lz4.frame.compress,
    "dovecot-lz4": dovecot_lz4,
}
FORMS = {
    "plain": lambda data: data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "gzip": gzip.compress,
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("start", [b"", FROM_LINE])
def test_a_message_file(save, form, start):
    for raw in MAIL:
        assert found(save("one", form(start + raw))) == [("one", *ids([raw]))]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize(
    "line",
    [
        FROM_LINE,
        b"From - Mon Mar 02 10:00:00 2026\n",
        b"From 1790000000000000000@xxx Mon Mar 02 10:00:00 +0000 2026\n",
        b"From MAILER-DAEMON\n",
        b"From \n",
        b"From sender@example.org 2026-03-02T10:00:00+01:00\n",
        b"From sender 2026-03-02 10:00:00\n",
        b"From sender@example.org\n",
        b"From sender\n",
        b"From sender@example.org\tMon Mar  2 10:00:00 2026\n",
        b"From\tsender@example.org\tMon Mar  2 10:00:00 2026\n",
        "From sender@example.org Mo Mär  2 10:00:00 2026\n".encode(),
        "From - lun. 2 févr. 2026 10:00\n".encode("latin-1"),
        b"From sender at example.org 1772445600\n",
        b"From A. Sender\n",
    ],
)
def test_mbox_variants(save, form, line):
    source = save("box", form(as_mbox(MAIL).replace(FROM_LINE, line)))
    assert found(source) == list(zip(["box:1", "box:2", "box:3"], ids(MAIL), strict=True))


@pytest.mark.parametrize("line", [b"From sender 2026-03-02 10:00:00\n", b"From\tsender\n"])
def test_an_unusual_from_line_is_found_wherever_a_chunk_ends(save, monkeypatch, line):
    monkeypatch.setattr(mbox, "CHUNK_BYTES", 128 << 10)
    padding = b"X-Seal: a\n" + (b"\t" + b"b" * 900 + b"\n") * 30
    messages = [padding + mail(n, b"text\n" * 9000 * n) for n in range(12)]
    box = as_mbox(messages).replace(FROM_LINE, line)
    assert found_ids(save("box", box)) == found_ids(save("box.gz", gzip.compress(box))) == ids(messages)


@pytest.mark.parametrize(
    "prose",
    [
        b"From 10:00 to 12:00\nDate: Monday\nSubject: the budget\n",
        b"From my inbox:\nFrom: ann@example.org\nSubject: lunch\n",
        b"From ann@example.org\nnote: she agrees\n",
        b"From Berlin\nhttps://example.org/\n",
    ],
)
def test_prose_is_no_separator(save, prose):
    raw = mail(0, b"Hello.\n\n" + prose)
    assert found(save("one", FROM_LINE + raw)) == [("one", *ids([raw]))]


FOLDER_DATA = (
    b"From: Mail System Internal Data <MAILER-DAEMON@example.org>\n"
    b"Subject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA\nX-IMAP: 1772445600 0000000003\n\nText.\n"
)
DELETED = [
    b"X-Mozilla-Status: 0009\n",
    b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000\n",
    b"X-Status: AD\n",
    b"x-status:   D \n",
    b"X-Evolution: 0000002a-0012\n",
]
KEPT = [
    b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 10000000\nX-Mozilla-Status: 0008\n",
    b"X-Status: AF\n",
    b"X-Status: Delivered\n",
    b"X-Evolution: 00000002-0010\n",
    b"X-IMAPbase: 1772445600 0000000003\n",
]


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("lines", [1, 12_000], ids=["small", "large"])
def test_an_mbox_is_read_without_what_no_client_shows(save, form, lines):
    body = b"X-Status: D\n" * lines
    deleted, kept = ([mail(n, body, marks) for n, marks in enumerate(each)] for each in (DELETED, KEPT))
    source = save("box", form(as_mbox([FOLDER_DATA, *deleted, *kept])))
    assert found(source) == [(f"box:{n}", id) for n, id in enumerate(ids(kept), 7)]


@pytest.mark.parametrize("lines", [1, 300_000], ids=["small", "large"])
def test_an_mbox_of_one_removed_message_is_empty_but_marks_hide_no_message_file(save, lines):
    deleted = mail(0, b"text\n" * lines, DELETED[0])
    assert found(save("f/Empty", as_mbox([FOLDER_DATA]))) == []
    with pytest.raises(UserError, match="marked as deleted"):
        found(save("f/Inbox", as_mbox([deleted])))
    assert found("f") == []
    assert found_ids(save("one.eml", FROM_LINE + deleted), save("bare", deleted)) == ids([deleted] * 2)


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_compressed_files_are_read_whole_or_refused(save, pack):
    box = as_mbox([mail(n, random.Random(n).randbytes(200_000).hex().encode() + b"\n") for n in range(4)])
    wanted, packed = found_ids(save("plain", box)), pack(box)
    assert found_ids(save("box", packed)) == wanted
    assert found_ids(save("M/cur/1:2,S", pack(MAIL[2])) and "M") == ids(MAIL[2:])
    if pack is not dovecot_lz4:
        assert found_ids(save("appended", packed + packed)) == wanted * 2
    for damaged in (packed[:-9], packed[: len(packed) // 2], packed[:16] + b"\xff" * 5000):
        with pytest.raises(UserError, match="its compressed data is damaged"):
            found(save("bad", damaged))


@pytest.mark.parametrize("pack", PACKERS.values(), ids=PACKERS)
def test_a_small_file_that_unpacks_to_a_huge_one_needs_little_memory(save, pack):
    save("huge", pack(mail(0, b"x" * 40_000_000)))
    tracemalloc.start()
    try:
        assert len(found("huge")) == 1
        assert tracemalloc.get_traced_memory()[1] < 24 << 20
    finally:
        tracemalloc.stop()


def test_an_mbox_from_the_standard_library(save):
    box = mailbox.mbox("box")
    for raw in MAIL[:2]:
        box.add(raw)
    box.close()
    assert found_ids("box") == ids(MAIL[:2])


def test_an_mbox_without_blank_lines(save):
    assert found_ids(save("box", FROM_LINE + mail(0) + FROM_LINE + mail(1))) == ids([mail(0), mail(1)])


def test_content_length_protects_unescaped_mail_only_if_it_is_true(save):
    body = b"See:\n\n" + QUOTED
    honest = mail(0, body, b"Content-Length: %d\n" % len(body))
    lying = mail(1, headers=b"Content-Length: 70\n")
    box = b"".join(FROM_LINE + raw + b"\n" for raw in (honest, lying, mail(2), honest))
    assert found_ids(save("box", box)) == ids([honest, lying, mail(2), honest])


def test_an_attached_mbox_message_does_not_split_its_wrapper(save):
    header = b'Content-Type: multipart/mixed; boundary="b"\n'
    raw = mail(0, b"--b\nContent-Type: message/rfc822\n\n" + QUOTED + b"--b--\n", header)
    assert found(save("one", FROM_LINE + raw)) == [("one", *ids([raw]))]
    cut_short, whole = mail(1, b"--b\n\ntext\n", header), mail(2, b"--b\n\ntext\n--b--\n", header)
    assert found_ids(save("box", as_mbox([cut_short, whole]))) == ids([cut_short, whole])


def test_files_known_to_hold_one_message_are_never_split(save):
    raw = mail(0, b"See:\n\n" + QUOTED)
    for name in ("one.eml", "Maildir/cur/1", "listed"):
        save(name, FROM_LINE + raw)
    assert found_ids("one.eml", "Maildir", save("bare", raw)) == ids([raw] * 3)
    [(item, _)] = read_index(save("index", b"ham listed\n"))
    assert [each.message.id for each in read(item)] == ids([raw])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_an_mbox_of_many_chunks(save, form, monkeypatch):
    monkeypatch.setattr(mbox, "CHUNK_BYTES", 128 << 10)
    lines = random.Random(1)
    messages = [mail(n, b"From me\n>From you\n" * lines.choice([1, 7, 300, 301, 9000])) for n in range(80)]
    messages.append(mail(80, b"x" * 300_000 + b"\n"))
    assert found(save("box", form(as_mbox(messages)))) == [(f"box:{n}", id) for n, id in enumerate(ids(messages), 1)]
    assert len(find(["box"])) == (1 if form is gzip.compress else 81)


@pytest.mark.parametrize("start", [b"", FROM_LINE])
def test_a_huge_message_needs_little_memory(save, start):
    save("huge", start + mail(0, (b"x" * 76 + b"\n") * 500_000))
    tracemalloc.start()
    try:
        assert len(found("huge")) == 1
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()


def test_maildir_plus_plus(save, capsys):
    wanted = ["M/.Lists.Python/new/4", "M/.Spamhaus/cur/5", "M/cur/1:2,S", "M/new/2"]
    unwanted = ["M/tmp/3", "M/cur/6:2,ST", "M/dovecot.index.log", "M/maildirsize", "M/sieve/a.sieve", "M/cur/.lock"]
    discarded = ["M/.Junk/cur/7", "M/.Trash.Old/cur/8", "M/.INBOX.Junk E-mail/cur/9"]
    for name in (*wanted, *unwanted, *discarded, "M/.Lists.Python/tmp/10"):
        save(name, mail(0))
    assert [name for name, _ in found("M")] == wanted
    assert "leaving out 3 folders: M/.INBOX.Junk E-mail, M/.Junk, M/.Trash.Old" in capsys.readouterr().err
    assert [name for name, _ in found("M/.Junk/", "M/cur")] == ["M/.Junk/cur/7", "M/cur/1:2,S"]


def test_only_a_message_picked_by_itself_counts_as_named(save):
    large = FROM_LINE + mail(0, b"text\n" * 300_000)
    for source, data, wanted in [
        ("one", MAIL[0], [True]),
        ("lone", FROM_LINE + MAIL[0], [True]),
        ("large", large, [True]),
        ("packed.eml.zst", zstd.compress(large), [True]),
        ("box", as_mbox(MAIL[:2]), [False, False]),
        ("large-box", large * 2, [False, False]),
        ("rest", as_mbox([FOLDER_DATA, MAIL[0]]), [False]),
    ]:
        assert [each.is_named for item in find([save(source, data)]) for each in read(item)] == wanted
    assert not any(each.is_named for item in find(["."]) for each in read(item))


def test_a_folder_is_read_in_order_with_all_below_it(save):
    save("f/b.gz", gzip.compress(MAIL[1]))
    save("f/a", MAIL[0])
    save("f/spam/Inbox", as_mbox(MAIL))
    for name in ("f/.DS_Store", "f/spam/Inbox.msf", "f/.git/HEAD"):
        save(name, b"\0")
    os.symlink("..", "f/spam/up")
    os.mkfifo("f/pipe")
    assert found_ids("f") == ids(MAIL[:2] + MAIL)


@pytest.mark.parametrize(
    "data, count",
    [
        (MAIL[0], 1),
        (gzip.compress(MAIL[0]), 1),
        (zstd.compress(as_mbox(MAIL)), 3),
        (dovecot_lz4(mail(0, random.Random(0).randbytes(1 << 20).hex().encode())), 1),
        (as_mbox(MAIL), 3),
        (as_mbox([mail(0, b"x\n" * 400_000)] * 4), 4),
        (FROM_LINE + mail(0, headers=DELETED[0]), 1),
        (FROM_LINE + FOLDER_DATA, 1),
    ],
    ids=["message", "gzip", "zstd", "large-lz4", "mbox", "large", "forged-deleted", "forged-folder-data"],
)
def test_standard_input_can_be_read_by_another_process(data, count):
    program = """
import multiprocessing, sys
from knn_milter.mail.sources import find, read
def count(item): return len(list(read(item)))
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(sum(pool.map(count, find(["-"]))), bool({"numpy", "imapclient"} & set(sys.modules)))
"""
    done = subprocess.run([sys.executable, "-c", program], input=data, capture_output=True, check=True)
    assert done.stdout.decode().split() == [str(count), "False"]


@pytest.mark.parametrize(
    "data, words",
    [
        (b"", "bad is empty"),
        (b"\r\n\n", "bad is empty"),
        (b"%PDF-1.7\n\0\0", "bad is not mail"),
        (b"Just some notes.\n", "bad is not mail"),
        (gzip.compress(mail(0))[:-12], "cannot read bad: its compressed data is damaged"),
        (b"\1\1\1\1\n" + mail(0) + b"\1\1\1\1\n", "bad is a kind of mailbox that cannot be read"),
        (as_mbox(MAIL).replace(b"\n", b"\r"), "bad is a kind of mailbox that cannot be read"),
        (b"\x1f\x8b nonsense", "cannot read bad"),
        (None, "cannot read bad: No such file"),
    ],
)
def test_a_bad_file_is_named_when_it_is_read(save, data, words):
    if data is not None:
        save("bad", data)
    bad, good = find(["bad", save("good", mail(0))])
    with pytest.raises(UserError, match=words):
        list(read(bad))
    assert len(list(read(good))) == 1


def test_an_index_as_people_save_it(save, tmp_path):
    save("data/a b", MAIL[0])
    save("data/Junk", as_mbox(MAIL))
    text = f"\ufeff# labels\r\nSPAM\t../data/a b \r\n\r\n  Ham {tmp_path}/data/a b\r\nspam ../data/Junk"
    labelled = read_index(save("full/index", text.encode()))
    assert [(item.name, is_spam) for item, is_spam in labelled] == [
        ("../data/a b", True),
        (f"{tmp_path}/data/a b", False),
        ("../data/Junk", True),
    ]
    assert [each.message.id for item, _ in labelled for each in read(item)] == ids(MAIL[:1] * 2 + MAIL)


@pytest.mark.parametrize(
    "data, words", [(b"spam a\njunk b\n", "index:2"), (b"ham\n", "index:1"), ("ham a".encode("utf-16"), "UTF-8")]
)
def test_a_bad_index_says_where(save, data, words):
    with pytest.raises(UserError, match=words):
        read_index(save("index", data))


def report(*parts):
    body = b"".join(b"--r\n%b\n" % part for part in (b"\nThese are spam.", *parts)) + b"--r--\n"
    return mail(9, body, b'Content-Type: multipart/mixed;\n boundary="r"\n')


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_report_gives_its_attachments_and_not_itself(save, form):
    nested = mail(
        3, b"--n\nContent-Type: message/rfc822\n\n%b--n--\n" % mail(4), b"Content-Type: multipart/mixed; boundary=n\n"
    )
    raw = report(
        b"Content-Type: message/rfc822\n\n" + MAIL[2],
        b"Content-Type: application/octet-stream; name=Spam.EML\nContent-Transfer-Encoding: base64\n\n"
        + base64.encodebytes(MAIL[1]),
        b"Content-Type: image/png\n\nnot mail",
        b"Content-Type: message/rfc822\n\n" + nested,
    )
    wanted = zip(["r#1", "r#2", "r#3"], ids([MAIL[2], MAIL[1], nested]), strict=True)
    assert found(save("r", form(raw)), attached=True) == list(wanted)


def test_a_report_without_attachments_is_named_after_the_others_are_read(save):
    [item] = find([save("box", as_mbox([mail(0), report(b"Content-Type: message/rfc822\n\n" + MAIL[0])]))])
    messages = read(item, attached=True)
    assert next(messages)[0] == "box:2#1"
    with pytest.raises(UserError, match="box:1 has no attached message"):
        next(messages)
