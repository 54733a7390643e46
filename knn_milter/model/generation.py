"""One generation of the model, and its stored form: a line of JSON, then the arrays, all in Zstandard."""

import dataclasses
import io
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import zstandard
from numpy.typing import NDArray

from knn_milter.config import Config
from knn_milter.extract import attributes
from knn_milter.extract.features import Recipe
from knn_milter.extract.rules import load_rules
from knn_milter.knn.arrays import Floats, Vectors
from knn_milter.model.precedents import PRECEDENT, Rows
from knn_milter.model.weights import ROWS, WIDTH, Counts

Names = NDArray[np.bytes_]
NAME = np.dtype("S32")
# Formats 1 and 2 described reports in another way. Only their ids are still of use.
_EARLIER_ARRAYS = {
    "reports": np.empty(0, np.dtype([("likeness", np.uint32, 34), ("label", np.int8), ("id", NAME)], align=True)),
    "common": np.empty(0, np.bool_),
}


def _zeros(dtype: Any, *shape: int) -> Any:
    return field(default_factory=lambda: np.zeros(shape, dtype))


@dataclass
class Generation:
    """With its defaults, the model of a site that has learned nothing."""

    trained: bool = False
    paper: bool = False  # vectors are the scaled attributes, and there is no prior
    threshold: float = 3.0  # theta, as a margin
    false_positive_rate: float = 0.001  # that theta was chosen for
    plain_ham: float = -0.6  # margins: see `standing.Plain`
    plain_spam: float = 0.9
    unfamiliar: float = 0.0  # text is unfamiliar if less than this share of it is known
    examples: int = 0
    run: float = 0.0  # how far the latest examples, all of one class, have moved the weights; negative for ham
    keywords: tuple[str, ...] = ()
    retired: tuple[str, ...] = ()
    table: Floats = _zeros(np.float32, ROWS, 2)
    counts: Counts = _zeros(np.int32, ROWS, 2)
    ranges: Floats = _zeros(np.float32, 2, attributes.COUNT)  # each attribute's least and greatest value
    references: Vectors = _zeros(np.int8, 0, WIDTH)
    labels: NDArray[np.int8] = _zeros(np.int8, 0)
    names: Names = _zeros(NAME, 0)
    reported: Rows = _zeros(PRECEDENT, 0)  # near copies follow these
    stored: Rows = _zeros(PRECEDENT, 0)  # the examples that the weights hold
    undescribed: Names = _zeros(NAME, 0)  # reported examples whose likeness has yet to be taken
    tested: Names = _zeros(NAME, 0)  # the examples learned last before the fit
    tested_margins: Floats = _zeros(np.float32, 0)  # and what models that had not seen them said

    def recipe(self, config: Config) -> Recipe:
        """For the features that this generation expects."""
        return Recipe(load_rules(config.rules), config.authserv_ids, self.keywords, frozenset(self.retired))

    def to_bytes(self) -> bytes:
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
        header = json.dumps(values | {name: array.shape for name, array in arrays.items()}).encode() + b"\n"
        content = b"".join([header, *(array.tobytes() for array in arrays.values())])
        return zstandard.ZstdCompressor(1, write_checksum=True).compress(content)

    @classmethod
    def from_bytes(cls, stored: bytes) -> "Generation":
        generation, stream = cls(), zstandard.ZstdDecompressor().stream_reader(stored)
        with io.BufferedReader(stream) as content:
            for name, value in json.loads(content.readline()).items():
                empty = _EARLIER_ARRAYS[name] if name in _EARLIER_ARRAYS else getattr(generation, name)
                if isinstance(empty, np.ndarray):
                    value = np.empty(value, empty.dtype)
                    if content.readinto(value.reshape(-1).view(np.uint8).data) != value.nbytes:
                        raise zstandard.ZstdError("the model is cut short")
                if name == "reports":
                    generation.undescribed = value["id"][value["label"] != 0]
                elif name not in _EARLIER_ARRAYS:
                    setattr(generation, name, tuple(value) if isinstance(value, list) else value)
            content.read()  # the checksum comes last
        return generation


def scaled(values: Floats, ranges: Floats) -> Vectors:
    """The paper's vectors: each attribute from its least value to its greatest, over the whole range of a byte."""
    span = ranges[1] - ranges[0]
    shares = np.divide(values - ranges[0], span, out=np.zeros_like(values), where=span > 0)
    return np.rint(shares.clip(0, 1) * 254 - 127).astype(np.int8)
