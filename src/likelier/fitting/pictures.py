"""A fit on states that hold images or video."""

import logging
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from likelier.errors import InvalidRequest, LikelierError
from likelier.fitting.labelled import Labelled
from likelier.fitting.pipeline import run_fit
from likelier.fitting.pretrained import teach_pretrained
from likelier.fitting.settings import FAST_TRUNK, FitSettings
from likelier.folder import Stored
from likelier.loading import find
from likelier.media.cells import picture_columns
from likelier.media.decoding import survey
from likelier.media.scenes import scene_of
from likelier.media.sources import SIGLIP
from likelier.media.spec import PictureTrunkSpec
from likelier.model import Model
from likelier.specs import Pretrained
from likelier.tables.columns import plain_name
from likelier.trunks.hub import fetch_trunk, read_config

log = logging.getLogger(__name__)

DINO = Pretrained(name="facebook/dinov2-small", revision="ed25f3a31f01632728cabb09d1542f84ab7b0056")


def with_picture_columns(frame: pl.DataFrame, folder: Path, settings: FitSettings) -> FitSettings:
    """The settings with every column of pictures in `image`, however it was named or found."""
    taken = (*settings.label, settings.group, settings.time, settings.weight, "id", "label")
    used = {plain_name(name) for name in taken if name}
    free = [name for name in frame.columns if plain_name(name) not in used]
    image, text = picture_columns(frame, folder, settings.image, settings.text, free)
    return settings.model_copy(update={"image": image, "text": text}) if image else settings


def fit_pictures(data: Labelled, settings: FitSettings) -> Model:
    """Copies of one state, under any file names, stay on one side of every split."""
    copies: list[Hashable] = []
    fields: dict[str, None] = {}
    has_text = ordered = optional = False
    for row, state in enumerate(data.states):
        try:
            scene = scene_of(state)
            files = [survey(media) for media in scene.media]
        except InvalidRequest as error:
            raise LikelierError(f"{data.locate(row)}: {error}") from None
        copies.append((*files, " ".join(scene.text.casefold().split())))
        fields |= dict.fromkeys(map(str, state) if isinstance(state, Mapping) else ())
        ordered |= len(files) > 1 or any(moves for _, moves in files)
        has_text, optional = has_text or bool(scene.text), optional or not files
    encoder = SIGLIP if settings.accurate else DINO
    folder, encoder = fetch_trunk(Pretrained(name=settings.trunk) if settings.trunk else encoder)
    centred = read_config(folder).get("model_type") == "dinov2" and not (ordered or settings.whole)
    if centred:
        log.info("Reading the middle of each picture. If their edges matter, add --whole.")
    spec = PictureTrunkSpec(
        encoder=encoder,
        text=fetch_trunk(FAST_TRUNK)[1] if has_text else None,
        ordered=ordered,
        frames=settings.frames,
        fields=data.columns.columns if data.columns else tuple(fields),
        optional=optional,
        centred=centred,
    )
    data = replace(data, groupings=[*data.groupings, copies])
    return run_fit(data, partial(teach_pretrained, spec), _base(data, settings), settings)


def _base(data: Labelled, settings: FitSettings) -> Stored | None:
    """An open head that sees is a large download, so it is there only if it is wanted or needed."""
    if settings.base is not None:
        base = find(settings.base)
        if base.manifest.open is None or not base.manifest.open.sees:
            raise LikelierError(f"--base {settings.base} cannot see. Name {SIGLIP.name}.")
        return base
    if settings.head == "open" or not all(data.has_label(name).any() for name in data.questions):
        return find(SIGLIP.name, SIGLIP.revision)
    return None
