"""Guessing a file's MIME type and encoding. The table is fixed, so that no answer depends on the host."""

import codecs

from .blobs import Blob

UNKNOWN = "application/octet-stream"
PACKAGE = "application/acp"
_OFFICE = "application/vnd.openxmlformats-officedocument."
_TYPES = {
    "text/plain": ("Plain Text", "txt sql properties ftl ini bat sh log"),
    "text/html": ("HTML", "html htm shtml body"),
    "text/xml": ("XML", "xml xslt xsl xsd"),
    "text/css": ("Style Sheet", "css"),
    "text/csv": ("Comma Separated Values (CSV)", "csv"),
    "text/x-markdown": ("Markdown", "md"),
    "text/x-java-source": ("Java Source File", "java"),
    "application/json": ("JSON", "json"),
    "application/x-javascript": ("JavaScript", "js"),
    "application/pdf": ("Adobe PDF Document", "pdf"),
    "application/rtf": ("Rich Text Format", "rtf"),
    "application/zip": ("ZIP", "zip"),
    "application/x-gzip": ("GZIP", "gzip gz"),
    "application/msword": ("Microsoft Word", "doc"),
    "application/vnd.ms-excel": ("Microsoft Excel", "xls"),
    "application/vnd.ms-powerpoint": ("Microsoft PowerPoint", "ppt pps"),
    "application/vnd.oasis.opendocument.text": ("OpenDocument Text (OpenOffice 2.0)", "odt"),
    _OFFICE + "wordprocessingml.document": ("Microsoft Word 2007", "docx"),
    _OFFICE + "spreadsheetml.sheet": ("Microsoft Excel 2007", "xlsx"),
    _OFFICE + "presentationml.presentation": ("Microsoft PowerPoint 2007", "pptx"),
    "image/png": ("PNG Image", "png"),
    "image/jpeg": ("JPEG Image", "jpg jpeg jpe"),
    "image/gif": ("GIF Image", "gif"),
    "image/tiff": ("TIFF Image", "tiff tif"),
    "image/svg+xml": ("Scalable Vector Graphics Image", "svg"),
    "audio/mpeg": ("MPEG Audio", "mp3 mp2"),
    "video/mp4": ("MPEG4 Video", "mp4"),
    "message/rfc822": ("EMail", "eml"),
    PACKAGE: ("Alfresco Content Package", "acp"),
    UNKNOWN: ("Binary File (Octet Stream)", "bin exe"),
}
_BY_EXTENSION = {extension: kind for kind, (_, extensions) in _TYPES.items() for extension in extensions.split()}
_SIGNATURES = {
    b"%PDF-": "application/pdf",
    b"\x89PNG": "image/png",
    b"\xff\xd8\xff": "image/jpeg",
    b"GIF8": "image/gif",
    b"PK\x03\x04": "application/zip",
    b"<?xml": "text/xml",
}
_SAMPLE_BYTES = 512


def display_name(kind: str) -> str | None:
    return _TYPES[kind][0] if kind in _TYPES else None


def by_name(name: str) -> str:
    _, dot, extension = name.rpartition(".")
    return _BY_EXTENSION.get(extension.lower(), UNKNOWN) if dot else UNKNOWN


def guess(name: str, data: Blob, former: str | None) -> tuple[str, str]:
    """The MIME type and encoding that a write of `data` leaves on a file."""
    sample = data.slice(0, _SAMPLE_BYTES).read()
    kind = by_name(name)
    if kind == UNKNOWN:
        kind = former or UNKNOWN
    if kind == UNKNOWN and sample:
        plain = UNKNOWN if any(byte < 9 for byte in sample) else "text/plain"
        kind = next((found for mark, found in _SIGNATURES.items() if sample.startswith(mark)), plain)
    if not kind.startswith("text/"):
        return kind, "UTF-8"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(sample)
    except UnicodeDecodeError:
        return kind, "ISO-8859-1"
    return kind, "UTF-8" if sample else "UTF-32LE"  # Alfresco's own guess for an empty text
