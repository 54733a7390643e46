"""Download the default text encoder: all-MiniLM-L6-v2 of Sentence Transformers (Apache 2.0), in Xenova's ONNX form."""

import hashlib
import tempfile
from pathlib import Path

from knn_milter.errors import UserError
from knn_milter.extract.encoder_files import MODEL, TOKENIZER

REPOSITORY, REVISION = "Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9"
FILES = {  # our name: theirs, and its SHA-256
    TOKENIZER: ("tokenizer.json", "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    MODEL: ("onnx/model_quantized.onnx", "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
}


def fetch_model(folder: Path) -> bool:
    """Whether anything had to be fetched. The folder changes only once all is there and checked."""
    try:
        wanted = [name for name, (_, digest) in FILES.items() if _digest(folder / name) != digest]
        if not wanted:
            return False
        for each in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
            each.mkdir()
            each.chmod(0o755)  # the service reads it, whatever the umask of whoever runs this
        with tempfile.TemporaryDirectory(dir=folder, prefix=".fetching-") as drafts:
            for name, draft in [(name, _download(*FILES[name], Path(drafts))) for name in wanted]:
                draft.chmod(0o644)
                draft.replace(folder / name)
    except OSError as error:
        cure = "run this as root, or name another folder here and in meaning.model"
        raise UserError(f"cannot put the encoder in {folder}: {error.strerror}; {cure}") from None
    return True


def _digest(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _download(name: str, digest: str, drafts: Path) -> Path:
    import huggingface_hub

    try:
        path = Path(huggingface_hub.hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=drafts, token=False))
    except Exception as error:  # the hub's errors and its HTTP client's share no other base class
        cause = " ".join(str(error.__cause__ or error).split())[:200]
        cure = "try again, or run `knn-milter fetch-model FOLDER` on another machine and copy that folder"
        raise UserError(f"cannot fetch {name} of {REPOSITORY} from Hugging Face ({cause}); {cure}") from None
    if _digest(path) != digest:
        raise UserError(f"{name} of {REPOSITORY} does not have the expected SHA-256, so it was thrown away")
    return path
