"""One generation of the model, and its stored form: a line of JSON, then the arrays, all in Zstandard."""

import dataclasses
import io
import json
from compression import zstd
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from knn_milter import packing
from knn_milter.config import Config
from knn_milter.extract import attributes
from knn_milter.extract.encoder_files import EncoderFiles, find_encoder
from knn_milter.extract.features import Recipe
from knn_milter.extract.rules import load_rules
from knn_milter.model.classifiers import CLASSIFIERS, Classifier
from knn_milter.model.precedents import PRECEDENT, Precedents
from knn_milter.model.standing import Plain
from knn_milter.model.weights import ROWS, WIDTH, Counts
from knn_milter.native.arrays import Floats, Vectors

ExampleIds = NDArray[np.bytes_]
EXAMPLE_ID = np.dtype("S32")
# Formats 1 and 2 described reports in another way. Only their ids are still of use.
_EARLIER_REPORT = np.dtype([("likeness", np.uint32, 34), ("label", np.int8), ("id", EXAMPLE_ID)], align=True)
_EARLIER_ARRAYS = {"reports": np.empty(0, _EARLIER_REPORT), "common": np.empty(0, np.bool_)}


def _zeros(dtype: DTypeLike, *shape: int) -> Any:
    return field(default_factory=lambda: np.zeros(shape, dtype))


def _no_precedents() -> Precedents:
    return Precedents.of(np.zeros(0, PRECEDENT))


@dataclass(frozen=True)
class Generation:
    """With its defaults, that of a site that has learned nothing. Nothing may write to its arrays."""

    trained: bool = False
    classifier_name: str = "learned"
    threshold: float = 3.0  # theta, as a margin
    false_positive_rate: float = 0.001  # that theta was chosen for
    plain_ham: float = -0.6  # margins: see `Plain`
    plain_spam: float = 0.9
    unfamiliar: float = 0.0  # text is unfamiliar if less than this share of it is known
    examples: int = 0
    run: float = 0.0  # how far the latest examples, all of one class, have moved the weights; negative for ham
    keywords: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()
    rule_shares: dict[str, float] = field(default_factory=dict)  # of their starting scores, by name
    known_lists: tuple[int, ...] = ()  # see `signals/lists.py`
    table: Floats = _zeros(np.float32, ROWS, 2)
    counts: Counts = _zeros(np.int32, ROWS, 2)
    ranges: Floats = _zeros(np.float32, 2, attributes.COUNT)  # each attribute's least and greatest value
    references: Vectors = _zeros(np.int8, 0, WIDTH)
    labels: Vectors = _zeros(np.int8, 0)  # of the references
    names: ExampleIds = _zeros(EXAMPLE_ID, 0)  # likewise
    encoder: str = ""  # the tag of the one that the fields on meaning were made with, if any
    meaning_share: float = 0.0
    meaning_threshold: float = 3.0  # theta while that encoder is there
    meanings: Vectors = _zeros(np.int8, 0, 0)  # the references by meaning
    meaning_weights: Floats = _zeros(np.float32, 0)
    meaning_labels: Vectors = _zeros(np.int8, 0)
    meaning_names: ExampleIds = _zeros(EXAMPLE_ID, 0)
    report_meanings: Vectors = _zeros(np.int8, 0, 0)  # of the latest reported examples
    report_names: ExampleIds = _zeros(EXAMPLE_ID, 0)
    reported: Precedents = field(default_factory=_no_precedents)  # near copies follow these
    stored: Precedents = field(default_factory=_no_precedents)  # the examples that may speak against a report
    undescribed: ExampleIds = _zeros(EXAMPLE_ID, 0)  # reported examples whose likeness has yet to be taken
    tested: ExampleIds = _zeros(EXAMPLE_ID, 0)  # the examples learned last before the fit
    tested_margins: Floats = _zeros(np.float32, 0)  # and what models that had not seen them said

    @property
    def classifier(self) -> Classifier:
        return CLASSIFIERS[self.classifier_name]

    @property
    def plain(self) -> Plain | None:
        return Plain(self.plain_ham, self.plain_spam, self.threshold) if self.trained else None

    def usable_encoder(self, config: Config) -> EncoderFiles | None:
        """The site's encoder, if this generation was fitted with it."""
        found = find_encoder(config.meaning) if self.encoder else None
        return found if found and found.tag == self.encoder else None

    def recipe(self, config: Config) -> Recipe:
        """For the features that this generation expects."""
        return Recipe(load_rules(config.rules), config.authserv_ids, self.keywords, frozenset(self.retired))

    def to_bytes(self) -> bytes:
        values = self._stored_values()
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        header = json.dumps(values | {name: array.shape for name, array in arrays.items()}).encode() + b"\n"
        content = b"".join([header, *(array.tobytes() for array in arrays.values())])
        return packing.compress(content)

    def _stored_values(self) -> dict[str, object]:
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        return values | {"reported": self.reported.rows, "stored": self.stored.rows}

    @classmethod
    def from_bytes(cls, stored: bytes) -> Generation:
        defaults = cls()._stored_values() | _EARLIER_ARRAYS
        with packing.opened(stored) as content:
            values = json.loads(content.readline())
            for name, value in values.items():
                if isinstance(default := defaults.get(name), np.ndarray):
                    values[name] = _read_array(content, value, default.dtype)
                elif isinstance(value, list):
                    values[name] = tuple(value)
            content.read()  # the checksum comes last
        if "reports" in values:
            reports, _ = values.pop("reports"), values.pop("common")
            values["undescribed"] = reports["id"][reports["label"] != 0]
            values["classifier_name"] = "paper" if values.pop("paper") else "learned"
        for name in values.keys() & {"reported", "stored"}:
            values[name] = Precedents.of(values[name])
        return cls(**values)


def _read_array(content: io.BufferedIOBase, shape: list[int], dtype: DTypeLike) -> NDArray[Any]:
    array = np.empty(shape, dtype)
    if content.readinto(array.reshape(-1).view(np.uint8).data) != array.nbytes:
        raise zstd.ZstdError("the model is cut short")
    return array
