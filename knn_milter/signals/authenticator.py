"""DKIM, ARC and DMARC for one message, as it streams by.

    authenticator = Authenticator(config.authentication)
    authenticator.take_field(name, value)          # for each; or `take_message` for a whole saved one
    names = authenticator.end_head()               # start TXT look-ups for these now
    authenticator.take_body(chunk)                 # for each
    findings = await authenticator.finish(txt, spf)

`txt` is then asked only for those names, one after another, so it must share the look-ups that are under way.
"""

import re
import time
from typing import NamedTuple

from knn_milter.config.authentication import Authentication
from knn_milter.mail.signals import Signal
from knn_milter.signals import arc, dmarc
from knn_milter.signals.dkim.canonical import BodyHash
from knn_milter.signals.dkim.head import Head
from knn_milter.signals.dkim.verifier import MOST_SIGNATURES, DkimResult, Verifier
from knn_milter.signals.dmarc import DmarcResult, Exists, Proof
from knn_milter.signals.results import SPF_SIGNALS, Outcome, Spf, Txt

MOST_NAMES = 2 * dmarc.MOST_AUTHORS + MOST_SIGNATURES + arc.MOST_SEALS + 1  # that `end_head` gives

_FILE_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:[\r\n]{0,200}From (?![ \t]{0,20}:).*\n)?")
_FIELD = re.compile(rb"([!-9;-~]++[ \t]*+):(.*+(?>\n[ \t].*+)*+)\n?")
_EMPTY_LINE = re.compile(rb"\r?\n|")
_DOUBTFUL = ("temperror", "neutral")  # of a DKIM signature: no answer, or a key that is being tested
_BROKEN = ("fail", "permerror")


class Findings(NamedTuple):
    found: frozenset[str]  # for Signals, like the next
    verified: tuple[str, ...]
    dkim: list[DkimResult]
    spf: Spf | None
    arc: Outcome | None  # only where a trusted sealer's word was needed
    dmarc: list[DmarcResult]  # for each From domain


class Authenticator:
    def __init__(self, settings: Authentication, now: float | None = None) -> None:
        """`now` is when the message came, if that is long ago."""
        self._sealers, self._now = settings.sealers, now or time.time()
        self._head = Head()
        # The value is all after the colon. The simple form signs the space there, so a milter must ask for it.
        self.take_field = self._head.take
        self._names: list[str] | None = None
        self._hashes: dict[bool, BodyHash] = {}  # by whether it is relaxed

    def take_message(self, raw: bytes) -> list[str]:
        """All of a saved message. Returns what `end_head` does."""
        at = _end_of(_FILE_START, raw, 0)
        while field := _FIELD.match(raw, at):
            self.take_field(field[1], field[2].removesuffix(b"\r"))
            at = field.end()
        names = self.end_head()
        if self._hashes:
            self.take_body(raw[_end_of(_EMPTY_LINE, raw, at) :])
        return names

    def end_head(self) -> list[str]:
        """The names whose TXT records will be needed, the most important first. It may be called again."""
        if self._names is not None:
            return self._names
        head, now = self._head, self._now
        self._authors = dmarc.authors_in([field.value for field in head.named(b"from")])
        domains = self._authors.domains
        self._verifier = Verifier(head, domains, now)
        self._claim = arc.claim_in(head, domains[0], self._sealers, now) if self._authors.is_one and domains else None
        signatures = self._verifier.signatures + ([self._claim.signature] if self._claim else [])
        self._hashes = {
            is_relaxed: BodyHash(is_relaxed) for is_relaxed in {each.is_body_relaxed for each in signatures}
        }
        names = [name for domain in domains for name in dmarc.record_names(domain)]
        names += [signature.key_name for signature in self._verifier.signatures]
        self._names = list(dict.fromkeys(names + (self._claim.key_names if self._claim else [])))
        return self._names

    def take_body(self, chunk: bytes) -> None:
        self.end_head()
        for body_hash in self._hashes.values():
            body_hash.update(chunk)

    async def finish(self, txt: Txt, spf: Spf | None, exists: Exists | None = None) -> Findings:
        """Call it once. `spf` is None if the real client is not known. Without `exists`, DMARC's np= is ignored."""
        self.end_head()
        digests = {is_relaxed: body_hash.finish() for is_relaxed, body_hash in self._hashes.items()}
        dkim = await self._verifier.results(digests, txt)
        proofs, domains = _proofs(dkim, spf), self._authors.domains
        results = []
        for domain in domains:
            unknown_client = [] if spf else [Proof(domain, is_dkim=False, is_sure=False)]
            results.append(await dmarc.evaluate(domain, proofs + unknown_client, txt, exists))
        if spf and (self._authors.is_excessive or self._head.is_overfull):
            # Only a forger hides an author where we do not look (RFC 7489, section 6.6.1).
            results.append(DmarcResult("fail", "", is_proved=False, is_refused=True))
        sealed = None
        if self._claim and not results[0].is_proved:
            sealed = await self._claim.verify(self._head, digests, txt)
        found = _favourable(dkim, spf, sealed, results, self._authors.is_one)
        if spf and not (sealed and sealed.result == "temperror"):
            found |= _unfavourable(dkim, spf, results)
        verified = tuple(dict.fromkeys([proof.domain for proof in proofs if proof.is_sure]))
        return Findings(frozenset(found), verified, dkim, spf, sealed, results)


def warm_up() -> None:
    """Load the compiled code, so that no message waits for it."""
    BodyHash(True).update(b"\n")


def _end_of(pattern: re.Pattern[bytes], raw: bytes, at: int) -> int:
    found = pattern.match(raw, at)
    return found.end() if found else at


def _proofs(dkim: list[DkimResult], spf: Spf | None) -> list[Proof]:
    proofs = [
        Proof(domain, True, outcome.result == "pass")
        for outcome, domain, _ in dkim
        if outcome.result == "pass" or outcome.result in _DOUBTFUL
    ]
    if spf and spf.result in ("pass", "temperror"):
        proofs.append(Proof(spf.domain, False, spf.result == "pass"))
    return proofs


def _favourable(
    dkim: list[DkimResult], spf: Spf | None, sealed: Outcome | None, results: list[DmarcResult], has_one_author: bool
) -> set[str]:
    found: set[str] = set()
    if spf and spf.result == "pass":
        found.add(Signal.SPF_PASS)
    if any(each.outcome.result == "pass" for each in dkim):
        found.add(Signal.DKIM_PASS)
    if {each.result for each in results} == {"pass"}:
        found.add(Signal.DMARC_PASS)
    if has_one_author and {each.is_proved for each in results} == {True}:
        found.add(Signal.FROM_VERIFIED)
    if sealed and sealed.result == "pass":
        found.add(Signal.FORWARDED)
    return found


def _unfavourable(dkim: list[DkimResult], spf: Spf, results: list[DmarcResult]) -> set[str]:
    found: set[str] = set()
    if spf.result in ("fail", "softfail"):
        found.add(SPF_SIGNALS[spf.result])
    words = {each.outcome.result for each in dkim}
    if not words.isdisjoint(_BROKEN) and words.isdisjoint(("pass", *_DOUBTFUL)):
        found.add(Signal.DKIM_FAIL)
    for each in results:
        if each.result == "fail":
            found.add(Signal.DMARC_FAIL)
        if each.is_refused:
            found.add(Signal.DMARC_REFUSED)
    if not results or any(each.is_proved is False for each in results):
        found.add(Signal.FROM_UNVERIFIED)
    return found
