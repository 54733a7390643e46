"""Changed copies of a message, as a campaign sends them: another recipient, date, id, greeting and tracking links."""

import base64
import email
import email.message
import email.utils
import random
import re
import time

_GREETING = re.compile(rb"\b(?:dear|hello|hi)\b[^<>\n,!]{0,30}[,!]?", re.I)
_LINK = re.compile(rb"(https?://[\w.-]+)[^\s\"'<>]*")
_BODY_TAG = re.compile(rb"<body[^>]*>", re.I)


def _word(generator: random.Random, size: int, letters: str = "abcdefghijklmnopqrstuvwxyz") -> str:
    return "".join(generator.choices(letters, k=size))


def _changed(text: bytes, name: str, generator: random.Random) -> bytes:
    greeting = f"{generator.choice(['Dear', 'Hello', 'Hi'])} {name.title()},".encode()
    text, greeted = _GREETING.subn(greeting, text, 1)
    if not greeted:
        at = found.end() if (found := _BODY_TAG.search(text)) else 0
        text = text[:at] + greeting + b"\n\n" + text[at:]

    def tracked(link: re.Match[bytes]) -> bytes:
        return link[1] + f"/c/{_word(generator, 24, 'abcdef0123456789')}?u={_word(generator, 8)}".encode()

    return _LINK.sub(tracked, text)


def changed_copy(raw: bytes, seed: int) -> bytes:
    generator, message = random.Random(seed), email.message_from_bytes(raw)
    name = _word(generator, 7)
    fresh = {
        "To": f"{name}@{_word(generator, 6)}.example",
        "Date": email.utils.formatdate(time.time() - generator.randrange(86400)),
        "Message-ID": f"<{_word(generator, 20)}@{_word(generator, 8)}.example>",
    }
    for header, value in fresh.items():
        del message[header]
        message[header] = value
    for part in message.walk():
        if part.get_content_maintype() == "text" and isinstance(text := part.get_payload(decode=True), bytes):
            del part["Content-Transfer-Encoding"]
            part["Content-Transfer-Encoding"] = "base64"
            part.set_payload(base64.encodebytes(_changed(text, name, generator)).decode())
    return message.as_bytes(policy=message.policy.clone(max_line_length=0))
