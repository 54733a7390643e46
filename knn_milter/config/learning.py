"""Settings of the classifier and of the nightly job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from knn_milter.config.schema import Invalid, setting

_FEWEST, _MUCH_HAM = 5, 25


def check_theta(theta: float | None) -> None:
    if theta in (0, 1):
        raise Invalid("theta", "must be above 0 and below 1")


@dataclass(frozen=True)
class Rules:
    files: tuple[Path, ...] = setting((), "Rule files of your own, read after the built-in rules.")
    disabled: tuple[str, ...] = setting((), "Names of rules that never run.")
    pinned: tuple[str, ...] = setting((), "Names of rules that the nightly job never retires.")


@dataclass(frozen=True)
class Model:
    classifier: Literal["learned", "paper"] = setting(
        "learned",
        "`learned`, or `paper` for the far less accurate classifier of Smithrud, McElroy and Andonie: "
        "63 attributes, Euclidean distance and no condensation. A change takes effect at the next `maintain`.",
    )
    k: int | None = setting(None, "Neighbours that vote. null: 15, or 3 for `paper`.", low=1, high=100)
    theta: float | None = setting(
        None, "The vote that makes a message spam. null: set each night from your mail, or 0.7 for `paper`.", 0, 1
    )
    false_positive_rate: float = setting(0.001, "The share of ham that an automatic theta may flag.", 1e-6, 0.2)
    min_examples: int = setting(
        20,
        "Examples of each class that it takes to fit a model. With 25 times that much ham, "
        "a quarter as much spam will do.",
        low=_FEWEST,
    )

    def __post_init__(self) -> None:
        check_theta(self.theta)

    def shortfall(self, spam: int, ham: int) -> str:
        """Why so many examples are too few to fit on, or "" if they are enough."""
        has_much_ham = ham >= _MUCH_HAM * self.min_examples  # theta rests on the ham
        if min(spam, ham) >= self.min_examples or (has_much_ham and spam >= max(self.min_examples / 4, _FEWEST)):
            return ""
        return f"a model takes {self.min_examples} examples of each class, and there are {spam} spam and {ham} ham"


@dataclass(frozen=True)
class Engine:
    backend: Literal["auto", "cpu", "cuda"] = setting(
        "auto", "`cpu`, `cuda`, or `auto` to use a GPU if there is one and the references are many."
    )
    devices: tuple[int, ...] = setting((), "The GPUs that share the references, by number. Empty: the first.", low=0)


@dataclass(frozen=True)
class Prune:
    enabled: bool = setting(True, "Whether rules, attributes and hashed features are pruned at all.")
    keep_gain: float = setting(0.002, "A rule with more information gain stays, whatever it costs.", 0, 1)
    drop_gain: float = setting(1e-9, "A rule, attribute or hashed feature with less is dropped.", 0, 1)
    min_value: float = setting(-0.005, "A rule whose value metric is below this retires.", -1, 1)
    min_entropy_fall: float = setting(
        0.0, "A rule or attribute is dropped if the held-out entropy, in bits, falls by more than this without it.", 0
    )


@dataclass(frozen=True)
class Condense:
    form: Literal["rounds", "serial", "none"] = setting(
        "rounds", "CFKNN in `rounds` with a falling threshold, `serial` with a fixed one, or `none`."
    )
    first_alpha: float = setting(0.95, "The entropy threshold of the first round.", 0, 1)
    last_alphas: tuple[float, ...] = setting(
        (0.7, 0.5, 0.3), "Thresholds for the last round, or for `serial`: the first that loses no accuracy wins.", 0, 1
    )
    rounds: int = setting(5, "Rounds.", low=1, high=100)
    seeds: int = setting(100, "Examples of each class to start from.", low=1)
    max_share: float = setting(0.1, "No larger share of the examples is chosen, once they are many.", 0, 1)
    max_references: int = setting(20_000, "No more are chosen, which bounds the cost of a message.", low=100)

    def __post_init__(self) -> None:
        if not self.last_alphas:
            raise Invalid("last_alphas", "must hold at least one threshold")


@dataclass(frozen=True)
class Retention:
    max_examples: int = setting(1_000_000, "Beyond this the oldest examples are dropped, reports last.", low=100)
    max_age_days: int = setting(3650, "Examples learned longer ago than this are dropped, except reports.", low=1)


@dataclass(frozen=True)
class Nightly:
    engine: Literal["local", "spark", "mapreduce"] = setting(
        "local", "`local`, or `spark` or `mapreduce`, which need the extra of that name and Java."
    )
    spark_master: str = setting("local[*]", "The URL of Spark's master.")
    hadoop_classpath: str = setting("", "What `hadoop classpath` prints, for a cluster. Empty: Hadoop's local runner.")
    hadoop_python: str = setting("", "The path of a Python with knn-milter on the cluster's nodes. Empty: this one's.")
    seed: int = setting(0, "Seeds every random choice, so that the same examples give the same model.", low=0)
    fit_examples: int = setting(
        50_000, "Weights are fitted on this many of the newest examples; older ones can still be references.", low=100
    )
    generations: int = setting(4, "Generations kept for `rollback`.", low=1, high=100)
    prune: Prune = setting(Prune(), "Pruning by information gain and cost.")
    condense: Condense = setting(Condense(), "The choice of references among the examples.")
    retention: Retention = setting(Retention(), "How long examples are kept.")
