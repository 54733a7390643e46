"""Spellings that look the same to a hurried reader, made the same."""

import functools
import unicodedata

from knn_milter.mail.lookalikes import twins

# Letters that Unicode does not take apart into a plain one and a mark, and small capitals.
_UNMARKED = str.maketrans("øłđðħıŧᴀʙᴄᴅᴇɢʜɪᴊᴋʟᴍɴᴏᴘʀᴛᴜᴠᴡʏ", "olddhitabcdeghijklmnoprtuvwy")  # noqa: RUF001
_LIGATURES = str.maketrans({"æ": "ae", "œ": "oe", "þ": "th"})
_DIGITS = str.maketrans("0135", "oles")
_UNSEEN = ("Mn", "Me", "Cf")  # accents, and characters without width


def plain(text: str) -> str:
    """In lower case, without accents, styles and invisible characters."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text).casefold()
    kept = "".join([letter for letter in apart if unicodedata.category(letter) not in _UNSEEN])
    return kept.translate(_UNMARKED).translate(_LIGATURES)


@functools.cache
def _twins() -> dict[int, str]:
    return twins()


def latin(text: str) -> str:
    """As `plain`, with the letters of other alphabets that pass for Latin ones replaced."""
    return plain(text if text.isascii() else unicodedata.normalize("NFD", text).translate(_twins()))


def without_digits(word: str) -> str:
    return word.translate(_DIGITS)


def outline(word: str) -> str:
    """A plain word, with one spelling for the letters, pairs and digits that pass for one another."""
    return without_digits(word).replace("i", "l").replace("rn", "m").replace("vv", "w")
