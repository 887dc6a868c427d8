"""Finding a model by folder or name."""

import logging
from os import PathLike
from pathlib import Path

from likelier.engine.cache import DEFAULT_CACHE_BYTES, Cache
from likelier.engine.hardware import Hardware
from likelier.errors import LikelierError
from likelier.folder import DEFAULT_FOLDER, FILES, MANIFEST, Stored
from likelier.manifest import Manifest
from likelier.model import Model
from likelier.networks import describe_trunk
from likelier.specs import Pretrained
from likelier.trunks.hub import download

log = logging.getLogger(__name__)


def load(
    model: str | PathLike[str] | None = None,
    *,
    revision: str | None = None,
    device: str | None = None,
    precision: str | None = None,
    cache_mb: int = DEFAULT_CACHE_BYTES >> 20,
) -> Model:
    """Loads the default model, a Likelier model, or a bare causal or entailment model.

    `model` is a folder or a Hub name. `device` ("cpu", "cuda", "mps") and `precision` follow the
    hardware unless given. `cache_mb` bounds the memory that lets a repeated state be skipped.
    """
    stored = find(model, revision)
    manifest = stored.manifest
    if manifest.fitted and any(fixed.bound for fixed in manifest.fitted.questions.values()):
        # An error bound is certified for one arithmetic, so that one is kept even where it is slow.
        precision = precision or manifest.precision
        if precision != manifest.precision:
            log.warning(
                "The error bound of %s was certified in %s and may not hold in %s.",
                *(manifest.name, manifest.precision, precision),
            )
    cache = Cache(cache_mb << 20) if cache_mb > 0 else None
    return Model(stored, Hardware.choose(device, precision), cache)


def find(model: str | PathLike[str] | None, revision: str | None = None) -> Stored:
    """A model's folder in memory. A bare trunk gets a manifest with nothing learned."""
    if model is None:
        return Stored.read(DEFAULT_FOLDER)
    folder, name = Path(model).expanduser(), str(model)
    if folder.is_dir():
        name = str(folder)
    elif isinstance(model, str) and not folder.exists() and not name.startswith((".", "/", "~")):
        folder = download(Pretrained(name=name, revision=revision), ["config.json", MANIFEST])
        revision = folder.name
        if (folder / MANIFEST).is_file():
            download(Pretrained(name=name, revision=revision), FILES)
    else:
        raise LikelierError(f"{model} is not a folder. Give a model's folder or a Hub name.")
    if (folder / MANIFEST).is_file():
        return Stored.read(folder)
    if not (folder / "config.json").is_file():
        raise LikelierError(f"{model} holds no {MANIFEST} or config.json, so it is not a model.")
    spec = describe_trunk(Pretrained(name=name, revision=revision))
    description = "A pretrained model with no adapter or calibration."
    return Stored(Manifest(name=Path(spec.trunk.name).name, description=description, open=spec))
