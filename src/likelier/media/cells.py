"""Pictures in a table: which columns hold them, and what a cell stands for."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from likelier.errors import shorten
from likelier.media.sources import DATA_URL, exists, is_file_name, path_from

if TYPE_CHECKING:
    import polars as pl

log = logging.getLogger(__name__)

SAMPLE_ROWS = 200

_CAPTION_NAMES = ("text", "message", "body", "caption", "description")
_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF|\x1a\x45\xdf\xa3|....ftyp", re.DOTALL)
_USUAL_NAME = re.compile(r"(image|img|photo|picture|video|clip)s?[ _]?(path|file|url)?", re.I)


def picture_of(cell: Any, folder: Path) -> Any:
    """A cell is a path from `folder`, bytes, a data URL, a list of those, or nothing."""
    if isinstance(cell, dict):  # As Hugging Face datasets store a picture.
        cell = cell.get("bytes") or cell.get("path")
    if isinstance(cell, list):
        return list(filter(None, (picture_of(item, folder) for item in cell))) or None
    if cell is None or isinstance(cell, bytes) or str(cell).startswith("data:"):
        return cell or None
    return path_from(folder, str(cell)) if str(cell).strip() else None


def picture_columns(
    frame: "pl.DataFrame", folder: Path, image: Sequence[str], text: Sequence[str], free: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The columns of pictures and of text, from those flags or else from the `free` columns."""
    from likelier.tables.columns import find_column, plain_name

    if image or text:
        text = [find_column(frame, name, purpose="--text") for name in text]
        image = [find_column(frame, name, purpose="--image") for name in image]
        image += pictures_among(frame, text, folder)
    else:
        text = [name for name in free if plain_name(name) in _CAPTION_NAMES][:1]
        if not (image := (_found if text else pictures_among)(frame, free, folder)):
            return (), ()
        names = ", ".join(f"'{shorten(name)}'" for name in dict.fromkeys([*image, *text]))
        if len(free) > 1:
            log.info("Reading %s. Choose other columns with --image and --text.", names)
    return tuple(dict.fromkeys(image)), tuple(dict.fromkeys(n for n in text if n not in image))


def pictures_among(frame: "pl.DataFrame", names: list[str], folder: Path) -> list[str]:
    """Of the columns that are to be read, those that must not be taken for text.

    A column of paths counts even if none exists, when it is alone or has a name like `image`.
    """
    found = _found(frame, names, folder)
    likely = (name for name in names if len(names) == 1 or _USUAL_NAME.fullmatch(name.strip()))
    found += [name for name in likely if looks_like_pictures(frame, name)]
    return [name for name in names if name in found]


def looks_like_pictures(frame: "pl.DataFrame", name: str) -> bool:
    """Told from the column's cells alone, so that no path is looked up."""
    return bool(_sample(frame, name))


def _found(frame: "pl.DataFrame", names: Sequence[str], folder: Path) -> list[str]:
    """The columns that are sure to hold pictures: their own bytes, or paths that exist."""

    def found(cell: Any) -> bool:
        return exists(path_from(folder, cell)) if is_file_name(cell) else _is_picture(cell)

    return [name for name in names if any(map(found, _sample(frame, name)))]


def _sample(frame: "pl.DataFrame", name: str) -> list[Any]:
    """Some of a column's values if most of them look like pictures, and otherwise none."""
    cells = frame[name].drop_nulls().head(SAMPLE_ROWS).to_list()
    items = [item for cell in cells for item in (cell if isinstance(cell, list) else [cell])]
    items = [i.get("bytes") or i.get("path") if isinstance(i, dict) else i for i in items]
    items = [item for item in items if item != ""]
    alike = [item for item in items if is_file_name(item) or _is_picture(item)]
    return alike if len(alike) > 0.8 * len(items) else []


def _is_picture(cell: Any) -> bool:
    if isinstance(cell, bytes):
        return bool(_SIGNATURE.match(cell))
    return isinstance(cell, str) and bool(DATA_URL.match(cell))
