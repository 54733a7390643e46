"""What mail programs call their Junk and Trash folders. Case, accents, spaces and punctuation do not count."""

import functools
import re
import unicodedata
from typing import Literal

Role = Literal["junk", "trash", "bulk"]

_JUNK = """
    Junk, Junk Mail, Junk E-mail, Junkbox, Spam, Spam Mail, Spambox, Spam Folder,
    Junk Items, Junk Messages, Spam E-mail, Spam Items, Spam Messages,
    Spamverdacht, Junk-E-Mails, Unerwünscht, Unerwünschte E-Mail, Ongewenst, Ongewenste e-mail, Ongewenste berichten,
    Courrier indésirable, Courriers indésirables, Indésirable, Indésirables, Pourriel, Pourriels,
    Correo no deseado, No deseado, No deseados, Correo basura, Correu brossa, Correo non desexado, Zabor-posta,
    Posta indesiderata, Indesiderata, Lixo Eletrônico, Lixo electrónico, E-mail de Lixo, Correio não solicitado,
    Skräppost, Skräp, Søppelpost, Uønsket, Uønsket post, Uønsket e-post, Uønsket mail, Uønsket e-mail, Roskaposti,
    Ruslpóstur, Rämpspost, Nevēlamais e-pasts, Mēstules, Šlamštas, Nepageidaujamas el. paštas, Wiadomości-śmieci,
    Niechciane, Nevyžádaná pošta, Nevyžádaná, Levélszemét, E-mail nedorit, Mesaje nesolicitate, Neželena pošta,
    Neželena e-pošta, Neželjena pošta, Bezvrijedna e-pošta, Önemsiz E-posta, Gereksiz, Gereksiz E-posta, İstenmeyen,
    Спам, Нежелательная почта, Небажана пошта, Нежелана поща, Нежељена пошта, Ανεπιθύμητα, Ανεπιθύμητη αλληλογραφία,
    דואר זבל, ספאם, البريد العشوائي, بريد إلكتروني غير هام, الرسائل غير المرغوب فيها, هرزنامه, स्पैम, อีเมลขยะ,
    จดหมายขยะ, Thư rác, Email Sampah, 迷惑メール, 垃圾邮件, 垃圾郵件,
    스팸, 스팸함, 스팸메일함, 스팸편지함, 정크, 정크 메일
"""
_TRASH = """
    Trash, Trash Can, Trash Mail, Trash E-mail, Trash Items, Trash Messages, Bin, Recycle Bin, Rubbish, Rubbish Bin,
    Wastebasket, Deleted, Deleted Items, Deleted Messages, Deleted Mail, Deleted E-mail, Expunged, Recoverable Items,
    Papierkorb, Gelöscht, Gelöschte Elemente, Gelöschte Objekte, Gelöschte Nachrichten, Mülleimer, Prullenbak,
    Prullenmand, Verwijderde items, Verwijderde berichten, Corbeille, Éléments supprimés, Messages supprimés, Poubelle,
    Papelera, Elementos eliminados, Eliminados, Borrados, Basura, Paperera, Elements suprimits, Papeleira, Zakarrontzia,
    Cestino, Posta eliminata, Elementi eliminati, Lixeira, Lixo, Reciclagem, Itens Excluídos, Itens Eliminados,
    Papperskorg, Papperskorgen, Borttaget, Borttagna objekt, Borttagna meddelanden, Papirkurv, Slettet, Slettet post,
    Slettede elementer, Søppel, Roskakori, Poistetut, Rusl, Prügikast, Kustutatud, Miskaste, Atkritne,
    Izdzēstie vienumi, Šiukšlinė, Šiukšliadėžė, Panaikinti elementai, Kosz, Elementy usunięte, Koš, Odstraněná pošta,
    Odstránené položky, Kuka, Lomtár, Törölt elemek, Coș de gunoi, Gunoi, Elemente șterse, Smeti, Smeće, Otpad,
    Izbrisano, Izbrisane stavke, Çöp, Çöp Kutusu, Silinmiş Öğeler, Корзина, Удаленные, Кошик, Видалені, Кошче,
    Изтрити, Изтрити елементи, Отпад, Смеће, Κάδος, Κάδος απορριμμάτων, Απορρίμματα, Διαγραμμένα, אשפה,
    פריטים שנמחקו, المهملات, سلة المهملات, العناصر المحذوفة, سطل زباله, ट्रैश, ถังขยะ, รายการที่ถูกลบ, Thùng rác,
    Sampah, Tong Sampah, Item Terhapus, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件, 废纸篓,
    废件箱, 垃圾箱, 垃圾桶, 回收站,
    刪除的郵件, 휴지통, 지운 편지함
"""
# Some providers keep spam here, and some users their newsletters.
_BULK = "Bulk, Bulk Mail, Bulk E-mail, Bulk Items, Bulk Messages"
_TELLING_WORDS = {"junk", "spam", "trash", "deleted", "phish", "phishing", "quarantine"}
_DENYING_WORDS = {"no", "not", "non", "kein", "geen", "pas", "ham"}


def decoded(name: str) -> str:
    """Mail servers, and programs that copy from them, spell names on disk in IMAP's modified UTF-7."""
    if not (name.isascii() and re.search("&[A-Za-z0-9+,]*-", name)):
        return name
    from imapclient import imap_utf7  # slow to import

    try:
        return str(imap_utf7.decode(name.encode()))
    except UnicodeError:
        return name


def role(name: str) -> Role | None:
    """By the whole of one folder's name, without its parents'."""
    return _roles().get("".join(_words(name)))


def hints_at_discarded(name: str) -> bool:
    """Wider than `role`: it also holds for `Old spam` and `Papierkorb 2025`, but not for `Not spam`."""
    words = [word for word in _words(name) if not word.isdigit()]
    if "".join(words) in _roles():
        return True
    return not _TELLING_WORDS.isdisjoint(words) and _DENYING_WORDS.isdisjoint(words)


def _words(name: str) -> list[str]:
    letters = unicodedata.normalize("NFKD", name).casefold()
    return re.findall(r"\d+|[^\W\d_]+", "".join(letter for letter in letters if not unicodedata.combining(letter)))


@functools.cache
def _roles() -> dict[str, Role]:
    listed: dict[Role, str] = {"junk": _JUNK, "trash": _TRASH, "bulk": _BULK}
    return {"".join(_words(name)): role for role, names in listed.items() for name in names.split(",")}
