"""Which of a message's signatures are checked, and their results."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from knn_milter.signals.dkim.canonical import Field
from knn_milter.signals.dkim.head import Head
from knn_milter.signals.dkim.signature import Digests, Signature, parse_signature
from knn_milter.signals.dmarc import organisation
from knn_milter.signals.results import Outcome, Txt

MOST_SIGNATURES = 6
_MOST_PARSED = 20
_DOMAIN = re.compile(rb";\s*+d\s*+=\s*+([^\s;]*+)")


class DkimResult(NamedTuple):
    outcome: Outcome
    domain: str = ""  # empty, like the next, if the signature is malformed
    selector: str = ""


class Verifier:
    def __init__(self, head: Head, authors: Sequence[str], now: float) -> None:
        self._head = head
        self.signatures: list[Signature] = []  # that need the body and a key
        self._refused: list[DkimResult] = []
        for field in _by_relevance(head.named(b"dkim-signature"), authors)[:_MOST_PARSED]:
            signature = parse_signature(field)
            if signature is None:
                self._refused.append(DkimResult(Outcome("permerror", "malformed")))
            elif unfitness := signature.unfitness(now):
                self._refused.append(DkimResult(unfitness, signature.domain, signature.selector))
            else:
                self.signatures.append(signature)
        del self.signatures[MOST_SIGNATURES:], self._refused[MOST_SIGNATURES:]

    async def results(self, digests: Digests, txt: Txt) -> list[DkimResult]:
        results, proved = [], set()
        # A second signature adds nothing to a domain that is proved, and RSA takes a quarter of Ed25519's time.
        for signature in sorted(self.signatures, key=lambda signature: not signature.algorithm.startswith(b"rsa")):
            if signature.domain not in proved:
                outcome = await signature.verify(self._head, digests, txt)
                results.append(DkimResult(outcome, signature.domain, signature.selector))
                if outcome.result == "pass":
                    proved.add(signature.domain)
        return results + self._refused


def _by_relevance(fields: Sequence[Field], authors: Sequence[str]) -> list[Field]:
    """Those of the From domain go first, so that no number of decoys crowds them out. Then the oldest do."""
    oldest_first = list(reversed(fields))
    if len(fields) <= MOST_SIGNATURES:
        return oldest_first
    owners = tuple(f".{organisation(author)}" for author in authors)

    def distance(field: Field) -> int:
        found = _DOMAIN.search(b";" + field.value)  # parsing thousands would take too long
        domain = found[1].decode("latin-1").lower() if found else ""
        return 0 if domain in authors else 1 if f".{domain}".endswith(owners) else 2

    return sorted(oldest_first, key=distance)
