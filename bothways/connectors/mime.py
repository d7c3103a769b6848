"""The MIME type that a file's name stands for. The machine's own table would make two machines disagree."""

import mimetypes

_OFFICE, _OPEN = "application/vnd.openxmlformats-officedocument.", "application/vnd.oasis.opendocument."
_TYPES = {
    **mimetypes.MimeTypes().types_map[True],
    ".docx": _OFFICE + "wordprocessingml.document",
    ".xlsx": _OFFICE + "spreadsheetml.sheet",
    ".pptx": _OFFICE + "presentationml.presentation",
    ".odt": _OPEN + "text",
    ".ods": _OPEN + "spreadsheet",
    ".odp": _OPEN + "presentation",
    ".msg": "application/vnd.ms-outlook",
    ".rtf": "application/rtf",
    ".md": "text/x-markdown",
    ".webp": "image/webp",
    ".dwg": "image/vnd.dwg",
}


def mime_of(name: str) -> str | None:
    dot = name.rfind(".")
    return _TYPES.get(name[dot:].lower()) if dot > 0 else None
