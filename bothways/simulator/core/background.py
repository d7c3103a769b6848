"""What a server with a transform engine does to a file some time after its upload."""

from . import edits, removal, tree
from .blobs import Blob
from .repository import Repository
from .state import Node
from .values import in_language

_THUMBNAIL = Blob.of(b"\x89PNG\r\n\x1a\n")


def extract_metadata(repo: Repository, node: Node) -> None:
    """Fill an empty title, here with the first words of the bytes. The aspects are added even if nothing is found."""
    sample = node.content.data.slice(0, 40).read().decode(errors="replace") if node.content else ""
    title = sample.partition("\n")[0].strip()
    language = repo.work.language
    if title and title.isprintable() and not in_language(node.props.get("cm:title") or {}, language):
        edits.set_properties(repo, node, {"cm:title": {language: title}})
    edits.add_aspect(repo, node, "cm:titled")
    edits.add_aspect(repo, node, "cm:author")


def make_thumbnail(repo: Repository, node: Node) -> None:
    edits.add_aspect(repo, node, "rn:renditioned", audit=False)
    edits.set_properties(repo, node, {"cm:lastThumbnailModification": (f"doclib:{repo.work.now}",)}, audit=False)
    if stale := repo.child(node, "doclib", "rn:rendition"):
        removal.destroy(repo, stale)
    values = {"cm:content": edits.new_content(repo, _THUMBNAIL, "image/png", "UTF-8", repo.work.language)}
    tree.create(repo, node, "cm:thumbnail", "doclib", values | {"cm:thumbnailName": "doclib"}, via="rn:rendition")
