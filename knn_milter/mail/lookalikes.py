"""Characters that pass for ASCII letters and digits."""

import importlib.resources
import string
import unicodedata

import msgspec

# Letterlike symbols, and circled, full-width, mathematical and squared letters.
_STYLED = ((0x2102, 0x2131), (0x24B6, 0x24E9), (0xFF10, 0xFF5A), (0x1D400, 0x1D7FF), (0x1F130, 0x1F149))
# Unicode likens these to a small capital K, which has no ASCII form.
_UNLISTED = {"\u043a": "k", "\u03ba": "k"}
# Honest words mix these with ASCII: the Latin letters of Europe, such as Turkish's dotless i, and three of Africa's.
_FIRST_PHONETIC, _AFRICAN = 0x250, "\u0263\u0269\u028b"


def styled_letters() -> dict[int, str]:
    """They stand for ASCII wherever they are."""
    plain = {
        code: unicodedata.normalize("NFKC", chr(code)) for first, last in _STYLED for code in range(first, last + 1)
    }
    return {code: text for code, text in plain.items() if len(text) == 1 and text.isascii() and text.isalnum()}


def twins() -> dict[int, str]:
    """Letters of other alphabets, by Unicode's confusables (UTS 39). They stand for ASCII only in a Latin word.

    Scripts without capitals are left out: Hebrew and Arabic join their own prefixes to Latin words.
    """
    # The library's functions would keep all of its tables in memory, and import an HTTP client.
    data = importlib.resources.files("confusable_homoglyphs").joinpath("confusables.json").read_bytes()
    listed = msgspec.json.decode(data, type=dict[str, msgspec.Raw])  # parsing all of it would slow every start
    found = {ord(twin): letter for twin, letter in _UNLISTED.items()}
    for letter in string.ascii_letters:
        for twin in (entry["c"] for entry in msgspec.json.decode(listed.get(letter, b"[]"))):
            has_case = len(twin) == 1 and unicodedata.category(twin) in ("Ll", "Lu")
            if has_case and ord(twin) >= _FIRST_PHONETIC and twin not in _AFRICAN:
                found[ord(twin)] = "I" if letter == "l" and twin.isupper() else letter  # the data make I and l one
    return found
