"""ARC (RFC 8617): whether a forwarder that the site trusts saw the From domain pass.

A valid chain is not enough. Anyone can take sealed mail, rewrite it, and add a valid seal of their own. So the message
must be as the last trusted sealer signed it, and only trusted sealers may stand between that one and the witness.
Their seals cover all earlier sets and say that those held, so no stranger's key is ever looked up.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from knn_milter.signals.dkim.canonical import Field
from knn_milter.signals.dkim.head import Head
from knn_milter.signals.dkim.signature import Digests, Signature, parse_signature
from knn_milter.signals.dmarc import is_aligned
from knn_milter.signals.results import Outcome, Txt, stated_in

_MOST_SETS = 50  # section 4.2.1
MOST_SEALS = 4  # that are verified, from the last trusted one back to the witness
_LONGEST_RESULTS = 16 << 10
_INSTANCE = re.compile(rb";\s*+i\s*+=\s*+([0-9]{1,2})\s*+;")
_DMARC_FAILURE = re.compile(rb"dmarc\s*=\s*fail", re.IGNORECASE)
# Microsoft also seals what its customers send, and then states that all passed without having checked. Only for mail
# that came from outside does it name the client.
_SIGNS_OF_A_CHECK = {"microsoft.com": re.compile(rb"\(sender\s+ip\s+is\s", re.IGNORECASE)}


class _Set(NamedTuple):
    results: Field
    signature: Field
    seal: Signature


class Claim(NamedTuple):
    """A trusted sealer's word, yet to be verified."""

    sets: list[_Set]  # up to the last trusted one
    witness: int  # the place of the one whose results count
    signature: Signature  # of the last one, over the message

    @property
    def sealer(self) -> str:
        return self.sets[self.witness].seal.domain

    @property
    def key_names(self) -> list[str]:
        return [self.signature.key_name, *(each.seal.key_name for each in self.sets[self.witness :])]

    async def verify(self, head: Head, digests: Digests, txt: Txt) -> Outcome:
        outcomes = [await self.signature.verify(head, digests, txt)]
        for last in range(self.witness, len(self.sets)):
            sealed = [
                field
                for results, signature, seal in self.sets[: last + 1]
                for field in (results, signature, seal.field)
            ]
            outcomes.append(await self.sets[last].seal.verify_fields(sealed[:-1], True, txt))
        if failures := [outcome for outcome in outcomes if outcome.result not in ("pass", "temperror")]:
            return Outcome("fail", failures[0].reason)
        return next((outcome for outcome in outcomes if outcome.result == "temperror"), Outcome("pass"))


def claim_in(head: Head, author: str, sealers: Collection[str], now: float) -> Claim | None:
    sets = _sets(head)
    while sets and sets[-1].seal.domain not in sealers:
        sets.pop()
    for place in reversed(range(len(sets))[-MOST_SEALS:]):
        if sets[place].seal.domain not in sealers:
            break
        if _saw_pass(sets[place], author):
            signature = parse_signature(sets[-1].signature, is_arc=True)
            if signature is None or signature.unfitness(now) or not is_aligned(signature.domain, sets[-1].seal.domain):
                return None
            return Claim(sets, place, signature)
    return None


def _sets(head: Head) -> list[_Set]:
    """From the first, or none if the chain is malformed or a sealer found it broken."""
    results, signatures, seals = map(head.named, (b"arc-authentication-results", b"arc-message-signature", b"arc-seal"))
    if not 0 < len(seals) <= _MOST_SETS or not len(results) == len(signatures) == len(seals):
        return []
    results_by_number, signatures_by_number, seals_by_number = map(_by_instance, (results, signatures, seals))
    sets: list[_Set] = []
    for number in range(1, len(seals) + 1):
        if not (number in results_by_number and number in signatures_by_number and number in seals_by_number):
            return []
        seal = parse_signature(seals_by_number[number], is_arc=True)
        if seal is None or b"h" in seal.tags or seal.tags.get(b"cv", b"").lower() != (b"pass" if sets else b"none"):
            return []
        sets.append(_Set(results_by_number[number], signatures_by_number[number], seal))
    return sets


def _by_instance(fields: Sequence[Field]) -> dict[int, Field]:
    numbered = [(_INSTANCE.search(b";%b;" % field.value), field) for field in fields]
    return {int(found[1]): field for found, field in numbered if found}


def _saw_pass(arc_set: _Set, author: str) -> bool:
    text, sign = arc_set.results.value, _SIGNS_OF_A_CHECK.get(arc_set.seal.domain)
    # A failure counts even in a comment: a sender's address that the sealer quoted carelessly may have opened that.
    if len(text) > _LONGEST_RESULTS or _DMARC_FAILURE.search(text) or (sign and not sign.search(text)):
        return False
    return any(stated.result == "pass" and is_aligned(stated.domain, author) for stated in stated_in(text))
