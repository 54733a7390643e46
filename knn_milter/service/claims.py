"""Who said what about an example, and when, as it is shown."""

from collections.abc import Collection

from msgspec import Struct

from knn_milter.model.example import Example, label_of, last_words


class ShownClaim(Struct, frozen=True):
    user: str | None  # None for the administrator
    label: str
    time: float
    kind: str  # report or import
    set_aside: bool
    overruled: bool


def shown_claims(example: Example, set_aside: Collection[str]) -> list[ShownClaim]:
    """Each person's last word."""
    return [
        ShownClaim(
            user=claim.user or None,
            label=label_of(claim.spam),
            time=claim.at,
            kind="report" if claim.is_report else "import",
            set_aside=claim.user in set_aside,
            overruled=example.is_overruled(claim),
        )
        for claim in last_words(example.claims)
    ]
