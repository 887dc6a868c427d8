"""The official client's upload: a JSON part called `request`, and then a part for each asset."""

from typing import Any

from likelier.documents import parse_json
from likelier.errors import InvalidRequest, TooLarge, shorten
from likelier.media.decoding import require_extra
from likelier.media.limits import MAX_FILES


def parse_multipart(body: bytes, content_type: str) -> Any:
    """The request, with the bytes of each part in place of its name."""
    parts = _parts(body, content_type)
    if "request" not in parts:
        raise InvalidRequest("a multipart body needs the JSON in a part called 'request'.")
    document = parse_json(parts.pop("request"))
    assets = document.get("assets") if isinstance(document, dict) else None
    for name, entry in assets.items() if isinstance(assets, dict) else ():
        if isinstance(entry, dict) and (part := entry.get("part")) is not None:
            if not isinstance(part, str) or part not in parts:
                problem = "no part of the body has this name, or another asset took it."
                raise InvalidRequest(problem, ("assets", name, "part"))
            entry["part"] = parts.pop(part)
    if parts:
        problem = f"none names the part '{shorten(min(parts))}'. Add it, or drop the part."
        raise InvalidRequest(problem, ("assets",))
    return document


def _parts(body: bytes, content_type: str) -> dict[str, bytes]:
    require_extra("python_multipart")
    from python_multipart.multipart import Field, File, FormParser, parse_options_header

    parts: dict[str, bytes] = {}
    ended: list[bool] = []

    def add(name: bytes | None, content: bytes) -> None:
        if (key := (name or b"").decode(errors="replace")) in parts:
            raise InvalidRequest(f"the part '{shorten(key)}' is repeated. Keep one.")
        if len(parts) > MAX_FILES:
            raise TooLarge(f"the limit is {MAX_FILES}. Send fewer.", ("assets",))
        parts[key] = content

    def add_field(field: Field) -> None:
        add(field.field_name, field.value or b"")

    def add_file(file: File) -> None:
        file.file_object.seek(0)
        add(file.field_name, file.file_object.read())

    boundary = parse_options_header(content_type)[1].get(b"boundary")
    in_memory = dict.fromkeys(("MAX_MEMORY_FILE_SIZE", "MAX_FIELD_SIZE"), len(body))
    try:
        if boundary:
            callbacks = add_field, add_file, lambda: ended.append(True)
            FormParser("multipart/form-data", *callbacks, boundary, config=in_memory).write(body)
    except InvalidRequest:
        raise
    except ValueError:
        ended.clear()
    if not ended:
        raise InvalidRequest("not a whole multipart/form-data body. Check its boundary.")
    return parts
