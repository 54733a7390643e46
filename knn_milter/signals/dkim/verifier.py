"""Which of a message's signatures are checked, and their results."""

from collections.abc import Sequence
from typing import NamedTuple

from knn_milter.signals.dkim.head import Head
from knn_milter.signals.dkim.signature import Digests, Signature, parse_signature
from knn_milter.signals.dmarc import is_aligned
from knn_milter.signals.results import Outcome, Txt

MOST_SIGNATURES = 6
_MOST_AUTHORS = 3  # that decide the order


class DkimResult(NamedTuple):
    outcome: Outcome
    domain: str = ""  # empty, like the next, if the signature is malformed
    selector: str = ""


class Verifier:
    """Those of the From domain go first, so that no number of decoys crowds them out. Then the oldest do."""

    def __init__(self, head: Head, authors: Sequence[str], now: float) -> None:
        self._head = head
        self.signatures: list[Signature] = []  # that need the body and a key
        self._refused: list[DkimResult] = []
        for field in reversed(head.named(b"dkim-signature")):
            signature = parse_signature(field)
            if signature is None:
                self._refused.append(DkimResult(Outcome("permerror", "malformed")))
            elif unfitness := signature.unfitness(now):
                self._refused.append(DkimResult(unfitness, signature.domain, signature.selector))
            else:
                self.signatures.append(signature)
        if len(self.signatures) > MOST_SIGNATURES:
            self.signatures.sort(key=lambda signature: _distance(signature.domain, authors[:_MOST_AUTHORS]))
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


def _distance(domain: str, authors: Sequence[str]) -> int:
    if domain in authors:
        return 0
    return 1 if any(is_aligned(domain, author) for author in authors) else 2
