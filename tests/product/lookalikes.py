"""Wanted mail that comes in thousands of like copies, and spam that resembles it."""

import random

from tests.site import letter

FOOTER = (
    "This message and any attachments are confidential and meant only for the person to whom they are addressed. If "
    "you have received it in error, please tell the sender and delete it from your system. Any views are those of the "
    "author, and we accept no liability for damage caused by a virus. Our registered office is open on weekdays."
)
_TALK = (
    "agenda budget chair draft folder garden kettle ladder minutes notes office parcel quarter review slides ticket "
    "visit window can we move the our today after lunch thanks please send bring check before meeting room"
)
_WORDS = _TALK.split()


def _numbered(number):
    return f"Message-ID: <{number}@mail.example>\n"


def code(number, lure="", sender="Bank <codes@bank.example>", headers=""):
    text = (
        f"Your one-time code is {100_000 + number * 7919 % 900_000}. Enter it within ten minutes to finish signing in. "
        f"Never share this code with anyone, not even with our staff. {lure} Thank you for banking with us."
    )
    return letter("Your one-time code", text, sender, _numbered(number) + headers)


def note(number, before="", after=""):
    """A line or two from a colleague."""
    generator = random.Random(number)
    subject, text = (" ".join(generator.choices(_WORDS, k=count)) for count in (3, generator.randrange(4, 16)))
    return letter(subject, f"{before}\n{text}\n{after}", f"desk{number}@partner.example", _numbered(number))


def bounce(number, subject, text, is_mime=True):
    notice = (
        "This is the mail system. We regret that your message could not be delivered to one or more of its "
        "recipients. It is attached below. For more help, please write to the postmaster, and include this report. "
        f"<user{number}@example.org>: 550 Recipient address rejected: User unknown in virtual mailbox table"
    )
    returned = f"From: staff@example.com\nSubject: {subject}\n\n{text}\n"
    head = f"From: MAILER-DAEMON@mx.example.com\nSubject: Undelivered Mail Returned to Sender\n{_numbered(number)}"
    if not is_mime:
        return f"{head}\n{notice}\n\n{returned}".encode()
    return (
        f"{head}Content-Type: multipart/report; report-type=delivery-status; boundary=b\n\n"
        f"--b\n\n{notice}\n--b\nContent-Type: message/rfc822\n\n{returned}--b--\n"
    ).encode()


def real_bounce(number, is_mime=True):
    generator = random.Random(number)
    return bounce(number, *(" ".join(generator.choices(_WORDS, k=count)) for count in (2, 12)), is_mime)


def alert(number, sender, link, headers=""):
    text = (
        "Hello, we noticed a new sign-in to your account from a laptop. If this was you, there is nothing more to do. "
        f"If it was not, we will help you to secure the account. See your recent activity: {link}"
    )
    return letter("Security alert", text, sender, _numbered(number) + headers)
