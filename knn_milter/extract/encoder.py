"""What a message is about, as an int8 vector from a pretrained sentence encoder."""

import functools
import math
import os
import re

import numpy as np

from knn_milter.errors import UserError
from knn_milter.extract.encoder_files import MODEL, TOKENIZER, EncoderFiles
from knn_milter.mail.content import Content
from knn_milter.native.arrays import Floats, Integers, Vectors

_TOKENS = 64  # the cost grows with them
_SUBJECT_BYTES, _TEXT_BYTES, _CHARACTERS = 200, 1500, 7 * _TOKENS
_TYPICAL_VALUE = 20  # of a vector's bytes, which leaves room for six times that
# Each of these gives no grasp of a text, and then a full one.
_CHARACTERS_A_TOKEN = (1.8, 3.4)  # with the default encoder Russian has 1.4, German 2.7 and English 4.4
_CHARACTERS_THAT_TELL = (50, 100)  # more than "Please see attached" and a phone's signature
_PREFIXES = re.compile(rb"^\s*(?:(?:re|fwd?|aw):\s*|\[[^]]{1,40}\]\s*)*", re.I)
_NO_MEANING = re.compile(r"(?<!\S)(?:\S*(?:://|@|www\.)\S*|\S{25,})|[^\w\s.,!?'$%]+|[_.,]{2,}|\d{3,}")


def opening(content: Content) -> str:
    """The subject and the start of the text, without links, addresses, codes and ornaments."""
    raw = b"%b. %b" % (_PREFIXES.sub(b"", content.subject[:_SUBJECT_BYTES]), content.text[:_TEXT_BYTES])
    return " ".join(_NO_MEANING.sub(" ", raw.decode(errors="ignore")).split())[:_CHARACTERS]


def cosines(squared_distances: Integers | Floats, width: int) -> Floats:
    return (1 - squared_distances / (2 * _TYPICAL_VALUE**2 * width)).astype(np.float32)


class Encoder:
    """It starts no thread, so processes that are forked later share its weights. Any thread may use it."""

    def __init__(self, files: EncoderFiles) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(files.folder / MODEL, options, ["CPUExecutionProvider"])
            self._inputs = [each.name for each in self._session.get_inputs()]
            tokenizer = tokenizers.Tokenizer.from_file(str(files.folder / TOKENIZER))
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
            self.encode("a first text")
        except Exception as error:  # their errors share no other base class
            cause = " ".join(str(error).split())[:300]
            raise UserError(
                f"cannot load the encoder in {files.folder} ({cause}); run `knn-milter fetch-model`"
            ) from None

    def encode(self, text: str) -> Vectors:
        """One text at a time: a quantised model's results vary with the rest of a batch."""
        *tokens, end_mark = self._tokenizer.encode(text).ids
        ids = np.array([[*tokens[: _TOKENS - 1], end_mark]], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = self._session.run(None, {name: inputs[name] for name in self._inputs})[0][0].mean(0)
        scale = _TYPICAL_VALUE * math.sqrt(len(mean)) / max(float(np.linalg.norm(mean)), 1e-9)
        vector: Vectors = np.rint(mean * scale).clip(-127, 127).astype(np.int8)
        return vector

    def grasp(self, text: str) -> float:
        """From 0 to 1. A language that it hardly knows is spelled out in scraps, and all such texts look alike."""
        by_language = np.interp(len(text) / len(self._tokenizer.encode(text).ids), _CHARACTERS_A_TOKEN, (0, 1))
        return float(min(by_language, np.interp(len(text), _CHARACTERS_THAT_TELL, (0, 1))))


load_encoder = functools.lru_cache(1)(Encoder)


@functools.lru_cache(1024)
def _encoded(files: EncoderFiles, text: str) -> Vectors:
    """A campaign's copies mostly open alike."""
    return load_encoder(files).encode(text)


def meaning_of(files: EncoderFiles, content: Content) -> Vectors:
    return _encoded(files, opening(content))


def grasp_of(files: EncoderFiles, content: Content) -> float:
    return load_encoder(files).grasp(opening(content))
