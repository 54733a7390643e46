"""The text encoder's files, without loading them."""

import functools
import hashlib
from pathlib import Path
from typing import NamedTuple

from knn_milter.config.meaning import Meaning

MODEL, TOKENIZER = "model.onnx", "tokenizer.json"
_TAG_BYTES = 8
_SAMPLES, _SAMPLE_BYTES = 16, 4096
_METHOD = b"64 tokens, mean"  # change it with what `encoder.py` does, since stored vectors then no longer fit


class EncoderFiles(NamedTuple):
    folder: Path
    tag: str  # in hex. Vectors are comparable only if their encoders have the same one.


def find_encoder(settings: Meaning) -> EncoderFiles | None:
    """None if it is turned off or cannot be read."""
    if not settings.enabled:
        return None
    try:
        statuses = [(settings.model / name).stat() for name in (MODEL, TOKENIZER)]
        return _with_tag(settings.model, *((each.st_size, each.st_mtime_ns) for each in statuses))
    except OSError:
        return None


@functools.lru_cache(4)
def _with_tag(folder: Path, *versions: tuple[int, int]) -> EncoderFiles:
    digest = hashlib.blake2b(_METHOD, digest_size=_TAG_BYTES)
    for name, (size, _) in zip((MODEL, TOKENIZER), versions, strict=True):
        with (folder / name).open("rb") as file:
            for sample in range(_SAMPLES):
                file.seek(size * sample // _SAMPLES)
                digest.update(file.read(_SAMPLE_BYTES))
    return EncoderFiles(folder, digest.hexdigest())
