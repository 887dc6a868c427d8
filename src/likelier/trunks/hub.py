"""Finding a pretrained model's files: in a folder, in the local cache, or on the Hub."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from likelier.errors import LikelierError
from likelier.specs import Pretrained

# Never a pickle and never code.
_TRUNK_FILES = ("*.json", "model*.safetensors", "spiece.model")


def fetch_trunk(trunk: Pretrained) -> tuple[Path, Pretrained]:
    """The folder of a trunk's files, and a reference that will always give the same ones."""
    if Path(trunk.name).is_dir():
        folder = Path(trunk.name).resolve()
        pinned = Pretrained(name=str(folder))
    elif Path(trunk.name).is_absolute() or trunk.name.startswith("."):
        raise LikelierError(f"The trunk's folder {trunk.name} is missing. Put it back there.")
    else:
        folder = _cached(trunk) or download(trunk, _TRUNK_FILES)
        pinned = Pretrained(name=trunk.name, revision=folder.name)
    if not _is_complete(folder):
        raise LikelierError(
            f"'{trunk.name}' lacks config.json or safetensors weights. Name a Likelier model "
            "or a transformers model saved as safetensors; pickled weights are never loaded."
        )
    return folder, pinned


def download(trunk: Pretrained, patterns: Sequence[str]) -> Path:
    """Downloads the matching files of a Hub repository, with a progress bar."""
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(
            trunk.name,
            revision=trunk.revision,
            allow_patterns=list(patterns),
            ignore_patterns=["onnx/*", "openvino/*", "runs/*"],
        )
    except Exception as error:  # The Hub client raises the errors of whichever HTTP library it has.
        revision = f" --revision {trunk.revision}" if trunk.revision else ""
        raise LikelierError(
            f"'{trunk.name}' is not a folder, is not in the Hugging Face cache, and could not be "
            f"downloaded ({type(error).__name__}). Check the name and the network. To work "
            f"offline, run `hf download {trunk.name}{revision}` on a connected machine and copy "
            "its cache folder (HF_HOME) here."
        ) from error
    return Path(folder)


def read_config(folder: Path, name: str = "config.json") -> dict[str, Any]:
    """A JSON file of a trunk, or nothing if it has none."""
    path = folder / name
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise LikelierError(f"{path} is damaged ({error}). Download it again.") from None


def _cached(trunk: Pretrained) -> Path | None:
    """A pinned revision cannot change, so a whole copy needs no request to the Hub."""
    from huggingface_hub import try_to_load_from_cache

    if trunk.revision is None:
        return None
    config = try_to_load_from_cache(trunk.name, "config.json", revision=trunk.revision)
    if not isinstance(config, str):
        return None
    folder = Path(config).parent
    can_read = any((folder / f).is_file() for f in ("tokenizer.json", "preprocessor_config.json"))
    return folder if can_read and _is_complete(folder) else None


def _is_complete(folder: Path) -> bool:
    shards = read_config(folder, "model.safetensors.index.json").get("weight_map", {}).values()
    return all((folder / f).is_file() for f in {"config.json", *(shards or ["model.safetensors"])})
