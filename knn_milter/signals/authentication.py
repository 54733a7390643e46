"""What the site's other DKIM, SPF and DMARC checkers found, merged into a message's signals."""

import re
from collections.abc import Sequence

from knn_milter.mail.fields import VALUE
from knn_milter.mail.headers import is_trusted
from knn_milter.mail.message import Message
from knn_milter.mail.signals import Signal, Signals
from knn_milter.signals.dmarc import authors_in, is_aligned
from knn_milter.signals.results import SPF_SIGNALS, Stated, stated_in

_RESULTS = re.compile(rb"\nauthentication-results" + VALUE, re.IGNORECASE)
_FROM = re.compile(rb"\nfrom" + VALUE, re.IGNORECASE)
# As OpenDMARC, Rspamd, Fastmail's milter and the large providers state the policy.
_REFUSING = re.compile(r"(?<![\w.-])(?:p|policy|policy\.dmarc|policy\.published-domain-policy)=(?:quarantine|reject)")
_REFUSED = re.compile(r"(?<![\w.-])(?:dis|d|action)=o?(?:quarantine|reject)")
_DMARC_FAILURE = {Signal.DMARC_FAIL, Signal.DMARC_REFUSED, Signal.FROM_UNVERIFIED}


def signals_of(message: Message, authserv_ids: Sequence[str]) -> Signals:
    """Those that were looked up, with what the site's other checkers found. Merging twice changes nothing.

    Where they differ, the other checker wins. It came first, so it may have seen the real client, or an intact message.
    """
    signals = message.signals
    if not authserv_ids:
        return signals
    headers = [header.strip() for header in _RESULTS.findall(message.head)]
    stated = [each for header in headers if is_trusted(header, authserv_ids) for each in stated_in(header)]
    if not stated:
        return signals
    found = set(signals.found)
    _merge_spf(found, _words(stated, "spf"))
    _merge_dkim(found, _words(stated, "dkim"))
    _merge_author(found, stated, message)
    passed = [each.domain for each in stated if each.result == "pass" and each.domain]
    return signals._replace(found=frozenset(found), verified=tuple(dict.fromkeys([*signals.verified, *passed])))


def is_verified(message: Message, authserv_ids: Sequence[str]) -> bool:
    """Whether the message has one author, and DKIM or SPF vouches for that domain."""
    signals = signals_of(message, authserv_ids)
    if Signal.FROM_VERIFIED not in signals.found:
        return False
    # A huge head is clipped after it was checked, and what is left of it may name someone else.
    authors = authors_in(_FROM.findall(message.head))
    return authors.is_one and any(is_aligned(domain, each) for domain in signals.verified for each in authors.domains)


def _words(stated: list[Stated], method: str) -> set[str]:
    return {each.result for each in stated if each.method == method}


def _merge_spf(found: set[str], words: set[str]) -> None:
    for word, signal in SPF_SIGNALS.items():
        if word in words:
            found.difference_update(SPF_SIGNALS.values())
            found.add(signal)
            return


def _merge_dkim(found: set[str], words: set[str]) -> None:
    if "pass" in words:
        found.discard(Signal.DKIM_FAIL)
        found.add(Signal.DKIM_PASS)
    elif "fail" in words and "temperror" not in words and Signal.DKIM_PASS not in found:
        found.add(Signal.DKIM_FAIL)


def _merge_author(found: set[str], stated: list[Stated], message: Message) -> None:
    authors = authors_in(_FROM.findall(message.head))
    author = authors.domains[0] if authors.is_one and authors.domains else None
    if failures := [each for each in stated if each.method == "dmarc" and each.result == "fail"]:
        found -= {Signal.DMARC_PASS, Signal.FROM_VERIFIED}
        found |= {Signal.DMARC_FAIL, Signal.FROM_UNVERIFIED}
        if any(_is_refused(each, author) for each in failures):
            found.add(Signal.DMARC_REFUSED)
    elif author is None:
        return
    elif vouching := {each.method for each in stated if each.result == "pass" and _speaks_for(each, author)}:
        found -= _DMARC_FAILURE
        found.add(Signal.FROM_VERIFIED)
        if "dmarc" in vouching:
            found.add(Signal.DMARC_PASS)
    elif Signal.FROM_VERIFIED not in found and _is_complete(stated):
        found.add(Signal.FROM_UNVERIFIED)


def _speaks_for(stated: Stated, author: str) -> bool:
    return stated.domain == author if stated.method == "dmarc" else is_aligned(stated.domain, author)


def _is_refused(failure: Stated, author: str | None) -> bool:
    spares_it = "sp=none" in failure.remarks and failure.domain != author  # it names the parent's record
    return bool(_REFUSED.search(failure.remarks) or (_REFUSING.search(failure.remarks) and not spares_it))


def _is_complete(stated: list[Stated]) -> bool:
    """Whether both ways to prove a sender were tried, and DNS answered."""
    methods = {each.method for each in stated}
    return "spf" in methods and len(methods) > 1 and all(each.result != "temperror" for each in stated)
