"""Settings of the text encoder."""

from dataclasses import dataclass
from pathlib import Path

from knn_milter.config.schema import setting


@dataclass(frozen=True)
class Meaning:
    enabled: bool = setting(True, "Whether neighbours by meaning vote on doubtful mail, if the encoder is there.")
    model: Path = setting(
        Path("/usr/local/share/knn-milter/encoder"),
        "The folder with the encoder's model.onnx and tokenizer.json. `knn-milter fetch-model` fills it.",
    )
    most_encoded: int = setting(3000, "Examples that one night may encode. Each is encoded only once.", low=100)
