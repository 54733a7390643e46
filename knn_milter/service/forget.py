"""Taking claims back, with their effect on the model."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from knn_milter.config import Config
from knn_milter.errors import TooFewExamples
from knn_milter.mail.addresses import user_name
from knn_milter.model.example import Claim, Claims, Example, ranked
from knn_milter.store import Store


class Selection(NamedTuple):
    """Which of an example's claims go. By default, all."""

    user: str | None = None
    since: float | None = None  # only reports, from this time on

    def takes(self, claim: Claim) -> bool:
        is_theirs = self.user is None or user_name(claim.user) == self.user
        return is_theirs and (self.since is None or (claim.is_report and claim.at >= self.since))

    def left_of(self, example: Example) -> Claims:
        if not any(map(self.takes, example.claims)):
            return example.claims
        return ranked(claim for claim in example.claims if not self.takes(claim))


class Forgotten(NamedTuple):
    examples: list[Example]  # as they were
    refusal: str = ""  # why the refit was not published


def affected(store: Store, ids: Sequence[str] | None, selection: Selection) -> list[Example]:
    """The examples that would lose a claim: among these, or else among all."""
    examples = store.snapshot()[1] if ids is None else store.examples(dict.fromkeys(ids))
    return [example for example in examples if any(map(selection.takes, example.claims))]


def forget(config: Config, store: Store, ids: Iterable[str], selection: Selection) -> Forgotten:
    """An example with no claim left is removed."""
    changed = store.revise(ids, selection.left_of)
    if not changed:
        return Forgotten(changed)
    with store.modelling():
        earliest, summary = min(example.added for example in changed), store.summary()
        if earliest <= store.head().checkpoint:  # the stored weights hold it
            from knn_milter.service import maintain

            if summary.generation:
                store.roll_back(summary.generation)  # to its weights as they were fitted
            if summary.is_trained and earliest > summary.change:
                maintain.fold_in(config, store)
            else:
                try:
                    return Forgotten(changed, maintain.refit(config, store))
                except TooFewExamples:
                    maintain.start_afresh(config, store)
    return Forgotten(changed)
