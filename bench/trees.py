"""Seeded trees of documents, and loading one into a server."""

import asyncio
import contextlib
import itertools
import random
from typing import NamedTuple

from bothways.connectors.alfresco import Alfresco
from bothways.nodes import DOCUMENT, FOLDER, Content, Node

AT_ONCE = 1000


class Tree(NamedTuple):
    folders: list[str]  # parents first
    documents: list[tuple[str, int]]  # path and size

    @property
    def nodes(self):
        return len(self.folders) + len(self.documents)


def _filled(folders, places, sizes):
    return Tree(
        folders, [(f"{place}/{n}.txt", size) for n, (place, size) in enumerate(zip(places, sizes, strict=True))]
    )


def even(count, size, per_folder=100):
    folders = [f"f{number}" for number in range(-(-count // per_folder))]
    return _filled(folders, [folders[number // per_folder] for number in range(count)], [size] * count)


def mixed(count):
    """Sizes are log-normal, 20 KB on average. Folders go four deep; a few are large, and most are small."""
    draw, folders = random.Random(count), []
    for number in range(max(1, count // 50)):
        above = draw.choice(["", *(f"{folder}/" for folder in folders if folder.count("/") < 3)])
        folders.append(f"{above}f{number}")
    places = draw.choices(folders, [draw.paretovariate(1.5) for _ in folders], k=count)
    return _filled(folders, places, [int(draw.lognormvariate(9.4, 1)) for _ in places])


def deep(count, size):
    """Ten documents to a folder, and two folders."""
    folders = ["f0"]
    for number in range(1, max(1, count // 11)):
        folders.append(f"{folders[(number - 1) // 2]}/f{number}")
    places = list(itertools.islice(itertools.cycle(folders), count - len(folders)))
    return _filled(folders, places, [size] * len(places))


def load(server, tree, below="", versioned=False):
    """In packages, which is quick on a real server too."""
    asyncio.run(_load(server, tree, server.folder(below) if below else server.id(), versioned))


async def _load(server, tree, top, versioned):
    ids, draw = {"": top}, random.Random(0)

    def node(path, **fields):
        above, _, name = path.rpartition("/")
        return Node(id="", parent=ids[above], name=name, **fields)

    async def folder(path):
        wanted = node(path, folder=True, type=FOLDER)
        ids[path] = (await system.create(wanted, None) or await system.child(wanted.parent, wanted.name)).id

    def document(path, size):
        content, label = Content(size, "text/plain", "UTF-8"), "1.0" if versioned else None
        wanted = node(path, folder=False, type=DOCUMENT, content=content, label=label)
        return system.create(wanted, draw.randbytes(size // 2 + 1).hex()[:size].encode())

    system = Alfresco(server.name, Alfresco.Settings(**server.settings(server.url)))
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(system.close)
        for _, level in itertools.groupby(sorted(tree.folders, key=_depth), _depth):
            await asyncio.gather(*map(folder, level))
        for start in range(0, len(tree.documents), AT_ONCE):
            await asyncio.gather(*itertools.starmap(document, tree.documents[start : start + AT_ONCE]))


def _depth(path):
    return path.count("/")
