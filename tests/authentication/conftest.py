import base64
import contextlib
import random

import pytest

from tests.authentication.mail import SIGNERS, key_record, pem
from tests.servers.dns import Nsd, txt
from tests.servers.opendkim import OpenDkim
from tests.servers.postfix import Postfix

HEAD = b"From: Shop <news@shop.example>\nTo: user@example.com\nDate: Mon, 4 Jan 2027 10:00:00 +0000\n"
UNSIGNED = {
    "plain": HEAD + b"Subject: Your order\n\nIt is on its way.\n",
    "odd spacing": HEAD + b"Subject:tight\nCc:  \t a@example.com \nReply-To:\n\ta@shop.example\nReferences:\n\nText\n",
    "odd folding": HEAD + "SUBJECT: caf\u00e9  \n \t with\n\tfolds \nIn-Reply-To: \n <a@b.example>\n\nText\n".encode(),
    "dots and blanks": HEAD + b"Subject: a\n\n\n.\n..\n.dot\n a \t b \n\t\n\xe9\n \n\n\n",
    "empty body": HEAD + b"Subject: a\n\n",
    "blank body": HEAD + b"Subject: a\n\n\n\n",
    "no body": HEAD + b"Subject: a\n",
    "20 MB": HEAD + b"Subject: a\n\n" + base64.encodebytes(random.Random(0).randbytes(15 << 20)).replace(b"A", b" "),
}


@pytest.fixture(scope="package")
def signing(root):
    """A Postfix that has OpenDKIM sign each message once for each of SIGNERS."""
    with contextlib.ExitStack() as stack:
        milters = [
            stack.enter_context(OpenDkim(domain, selector, pem(selector), algorithm, form)).socket
            for domain, (selector, algorithm, form) in SIGNERS.items()
        ]
        yield stack.enter_context(Postfix(" ".join(milters)))


@pytest.fixture(scope="package", params=UNSIGNED)
def signed(request, signing):
    return signing.deliver(UNSIGNED[request.param])


@pytest.fixture(scope="package")
def dns():
    keys = [txt(f"{selector}._domainkey.{domain}", key_record(selector)) for domain, (selector, *_) in SIGNERS.items()]
    keys += [txt(f"rsa._domainkey.{domain}", key_record("rsa")) for domain in ("shop.example", "google.com")]
    with Nsd([*keys, txt("_dmarc.shop.example", "v=DMARC1; p=reject")]) as server:
        yield server
