"""What is recorded of a generation when it is made. These are stored, and `maintain --json` prints them."""

from msgspec import Struct


class RuleWorth(Struct, frozen=True):
    name: str
    spam_hits: int
    ham_hits: int
    s_o: float  # the share of spam that it fires on
    gain: float
    cost_us: float
    value: float
    retired: bool
    why: str  # it retired, or was spared
    points: float = 0.0  # that it adds to a score

    @property
    def fate(self) -> str:
        fate = "retired" if self.retired else "kept"
        return f"{fate}: {self.why}" if self.why else fate


class AttributeWorth(Struct, frozen=True):
    name: str
    gain: float
    dropped: bool
    why: str


class HashedFeatures(Struct, frozen=True):
    seen: int = 0
    dropped: int = 0


class Condensation(Struct, frozen=True):
    """One set of references that was tried."""

    alpha: float | None  # None for all the examples
    references: int
    misranked: float


class MeaningSummary(Struct, frozen=True):
    encoder: str  # its tag
    references: int
    share: float
    theta: float  # while that encoder is there


class Errors(Struct, frozen=True):
    ham_flagged: int
    spam_missed: int


class Gate(Struct, frozen=True, omit_defaults=True):
    passed: bool
    why: str
    messages: int = 0  # that the two models were compared on
    misranked: float | None = None
    misranked_before: float | None = None
    errors: Errors | None = None
    errors_before: Errors | None = None


class Expiry(Struct, frozen=True):
    spam: int = 0
    ham: int = 0
    first_learned: float | None = None
    last_learned: float | None = None


class Summary(Struct, frozen=True):
    """With its defaults, that of a site with no model."""

    generation: int | None = None  # None until it is published
    change: int = 0  # the last to the examples that it was fitted on
    published: float | None = None
    interim: bool = False  # made between nights
    classifier: str = "learned"
    theta: float | None = None
    meaning: MeaningSummary | None = None
    examples: int = 0
    spam: int = 0
    doubtful_labels: int = 0
    set_aside: int = 0  # of users' examples
    strikes: tuple[tuple[int, int], ...] = ()  # by `user_key`
    references: int = 0
    condensation: tuple[Condensation, ...] = ()
    rules: tuple[RuleWorth, ...] = ()
    rules_timed: bool = False
    newly_retired: tuple[str, ...] = ()
    restored: tuple[str, ...] = ()
    attributes: tuple[AttributeWorth, ...] = ()
    hashed_features: HashedFeatures = HashedFeatures()
    gate: Gate = Gate(True, "it is the first model")
    expired: int = 0
    expiry: Expiry = Expiry()
    clock_jump_days: int = 0  # if the clock was not believed

    @property
    def is_trained(self) -> bool:
        return self.theta is not None

    @property
    def retired(self) -> list[str]:
        return [rule.name for rule in self.rules if rule.retired]
