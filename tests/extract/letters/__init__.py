"""Made-up mail for the rules' starting scores. The honest letters are as close to fraud as honest mail comes.

A letter is its headers, an empty line and its text. `[words](target)` is a link, `Attach:` names an attachment, and
`Shape: sloppy` sends it as a shop's script does: only HTML, in base64, at high priority.
"""

import base64
import re
from pathlib import Path

from tests.extract.mail import multipart, part

_LINK = re.compile(r"\[([^][]+)\]\((\S+)\)")
_SLOPPY = "X-Mailer: PHPMailer 5.2.9\nX-PHP-Originating-Script: 33:mail.php\nX-Priority: 1\n"


def letters(name):
    """Each letter of a file here, by its subject."""
    texts = (Path(__file__).parent / f"{name}.txt").read_text().split("\n====\n")
    return {re.search("Subject: (.*)", text)[1]: _message(text) for text in texts}


def _message(letter):
    head, _, text = letter.partition("\n\n")
    page = "<html><body><p>" + _LINK.sub(r'<a href="\2">\1</a>', text).replace("\n", "</p>\n<p>") + "</p></body></html>"
    if "Shape: sloppy" in head:
        head = _SLOPPY + head
        body = part(base64.encodebytes(page.encode()), b"text/html; charset=utf-8", b"base64")
    else:
        plain = part(_LINK.sub(r"\1: \2", text).encode(), b"text/plain; charset=utf-8")
        body = multipart(plain, part(page.encode(), b"text/html; charset=utf-8"), kind=b"alternative", boundary=b"in")
    if attached := re.search("Attach: (.*)", head):
        body = multipart(body, part(b"AAAA", b'application/octet-stream; name="%b"' % attached[1].encode(), b"base64"))
    to = "" if "\nTo: " in head else "To: reader@example.org\n"
    return f"{to}{head}\nMIME-Version: 1.0\n".encode() + body
