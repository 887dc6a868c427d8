"""The model folder: a versioned manifest, safetensors, a model card, and any report."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from likelier.cards import model_card
from likelier.errors import LikelierError
from likelier.files import atomic_file, atomic_folder
from likelier.manifest import FORMAT, Manifest

MANIFEST = "likelier.json"
OPEN_WEIGHTS = "open.safetensors"
FITTED_WEIGHTS = "fitted.safetensors"
CARD = "README.md"
REPORT_JSON = "report.json"
REPORT_HTML = "report.html"
FILES = (OPEN_WEIGHTS, FITTED_WEIGHTS, CARD, REPORT_JSON, REPORT_HTML)
DEFAULT_FOLDER = Path(__file__).parent / "default"


@dataclass(frozen=True)
class Stored:
    """A model folder in memory. A model is always built from one, so what is saved is what ran."""

    manifest: Manifest
    files: Mapping[str, bytes] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Stored":
        manifest = _read_manifest(folder)
        files = {name: (folder / name).read_bytes() for name in FILES if (folder / name).is_file()}
        found = _checksums(files)
        for name in manifest.sha256.keys() | found.keys():
            if found.get(name) != manifest.sha256.get(name):
                fault = "has changed since it was saved" if name in files else "is missing"
                raise _damaged(folder, f"{name} {fault}")
        return cls(manifest, files)

    def write(self, folder: Path) -> None:
        check_free(folder)
        with atomic_folder(folder) as scratch:
            self.write_into(scratch)

    def write_into(self, folder: Path) -> None:
        """For a folder that exists. The manifest goes last: without it there is no model."""
        manifest = self.manifest.model_copy(update={"sha256": _checksums(self.files)})
        described = manifest.model_dump_json(indent=2).encode() + b"\n"
        card = self.files.get(CARD) or model_card(manifest, [], {}).encode()
        for name, content in {**self.files, CARD: card, MANIFEST: described}.items():
            with atomic_file(folder / name) as scratch:
                scratch.write_bytes(content)


def check_free(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise LikelierError(f"{folder} exists and is not empty. Choose another, or delete it.")


def _read_manifest(folder: Path) -> Manifest:
    try:
        fields = json.loads((folder / MANIFEST).read_bytes())
        if fields["format"] > FORMAT:
            raise LikelierError(
                f"{folder} has model format {fields['format']}, and this version of Likelier reads "
                f"up to {FORMAT}. Upgrade Likelier."
            )
        manifest = Manifest.model_validate(fields)
        if manifest.open is None and manifest.fitted is None:
            raise _damaged(folder, f"{MANIFEST} describes no head")
        for fixed in manifest.fitted.questions.values() if manifest.fitted else ():
            fixed.question  # noqa: B018  (parses it now, so that damage is found now)
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise _damaged(folder, f"{MANIFEST} has a bad '{place}'") from None
    except (OSError, ValueError, KeyError, TypeError) as error:
        if type(error) is LikelierError:
            raise
        raise _damaged(folder, f"{MANIFEST} cannot be read") from None
    return manifest


def _checksums(files: Mapping[str, bytes]) -> dict[str, str]:
    """Of the weights alone: a user may edit the card or remove the report."""
    weights = (name for name in (OPEN_WEIGHTS, FITTED_WEIGHTS) if name in files)
    return {name: hashlib.sha256(files[name]).hexdigest() for name in weights}


def _damaged(folder: Path, fault: str) -> LikelierError:
    return LikelierError(f"The model in {folder} is damaged: {fault}. Copy it again, or refit it.")
