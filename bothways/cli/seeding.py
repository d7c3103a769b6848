"""Fills a simulated repository for the demo, through the same REST API that a user would call."""

import asyncio
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import BinaryIO

import aiohttp

from bothways.errors import ConfigError

NODES = "/alfresco/api/-default-/public/alfresco/versions/1/nodes"
UPLOADS = 8
MAX_ENTRIES = 100_000
MAX_BYTES = 4 << 30
# What Alfresco refuses in a name, and bytes that are not UTF-8.
FORBIDDEN = re.compile('["*\\\\><?/:|\ud800-\udfff]|[. ]\\Z')

SAMPLE = {
    "Read me.txt": "Edit, rename, move or delete anything on either side, and watch it reach the other.\n",
    "Harbour bridge/Budget 2027.csv": "item,amount\nsteel,1200000\npaint,84000\n",
    "Harbour bridge/Inspection notes.md": "# Inspection\n\nThe north pylon needs repainting.\n",
    "Harbour bridge/Drawings/Deck.svg": '<svg xmlns="http://www.w3.org/2000/svg"><path d="M0 9Q9 0 18 9"/></svg>\n',
    "Contracts/Übersicht & résumé (final).txt": "Names travel exactly as they were typed.\n",
    "Contracts/契約書.txt": "どちら側で編集しても同期されます。\n",
    "Contracts/Still empty.txt": "",
}


@dataclass
class Item:
    path: Path
    name: str  # as Alfresco will hold it
    children: list["Item"] | None  # None for a file


@dataclass
class Tree:
    """A local folder as it will be loaded, and a line for each thing that cannot be loaded as it is."""

    top: list[Item] = field(default_factory=list)
    entries: int = 0
    size: int = 0
    tried: int = 0
    remarks: list[str] = field(default_factory=list)


def write_sample(folder: Path) -> Path:
    for name, text in SAMPLE.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def survey(folder: Path) -> Tree:
    tree = Tree()
    pending = [(folder, tree.top)]
    while pending:
        here, items = pending.pop()
        try:
            items += _items(here, tree)
        except OSError as error:
            if here == folder:
                raise
            tree.remarks.append(f"{here}: left empty: {error.strerror}")
        pending += [(item.path, item.children) for item in items if item.children is not None]
    return tree


def _items(folder: Path, tree: Tree) -> Iterator[Item]:
    taken: set[str] = set()
    # Legal names first, so that none of them has to make way for a mended one.
    for entry in sorted(os.scandir(folder), key=lambda entry: (bool(FORBIDDEN.search(entry.name)), entry.name)):
        is_folder = entry.is_dir(follow_symlinks=False)
        if not is_folder and not entry.is_file(follow_symlinks=False):
            tree.remarks.append(f"{entry.path}: skipped, as it is a link or a special file")
            continue
        tree.entries += 1
        tree.size += 0 if is_folder else entry.stat().st_size
        if tree.entries > MAX_ENTRIES or tree.size > MAX_BYTES:
            limits = f"{MAX_ENTRIES:,} files and folders, and {MAX_BYTES >> 30} GiB"
            raise ConfigError(f"The demo loads at most {limits}. Choose a smaller folder.")
        name = _free_name(FORBIDDEN.sub("_", entry.name), taken)
        if name != entry.name:
            why = "forbids that name" if FORBIDDEN.search(entry.name) else "ignores letter case"
            tree.remarks.append(f"{entry.path}: loaded as '{name}', as Alfresco {why}")
        yield Item(Path(entry.path), name, [] if is_folder else None)


def _free_name(wanted: str, taken: set[str]) -> str:
    stem, suffix = os.path.splitext(wanted)
    names = (f"{stem}-{number}{suffix}" if number else wanted for number in count())
    name = next(name for name in names if name.lower() not in taken)
    taken.add(name.lower())
    return name


async def upload(tree: Tree, url: str, root: str) -> None:
    """Load the tree into a new folder of that name in /Shared."""
    queue: asyncio.Queue[tuple[str, Item]] = asyncio.Queue()

    async def create(parent: str, name: str, folder: bool) -> str:
        body = {"name": name, "nodeType": "cm:folder" if folder else "cm:content"}
        async with session.post(f"{NODES}/{parent}/children", json=body) as answer:
            return str((await answer.json())["entry"]["id"])

    async def create_folder(parent: str, name: str, children: list[Item]) -> None:
        node = await create(parent, name, True)
        for child in children:
            queue.put_nowait((node, child))

    async def create_file(parent: str, name: str, content: BinaryIO) -> None:
        node = await create(parent, name, False)
        async with session.put(f"{NODES}/{node}/content", data=content) as answer:
            await answer.read()

    async def work() -> None:
        while True:
            parent, item = await queue.get()
            try:
                if item.children is not None:
                    await create_folder(parent, item.name, item.children)
                else:
                    with item.path.open("rb") as content:
                        await create_file(parent, item.name, content)
            except aiohttp.ClientResponseError as error:
                tree.remarks.append(f"{item.path}: not loaded, as the repository answered {error.status}")
            except OSError as error:
                tree.remarks.append(f"{item.path}: not loaded: {error.strerror}")
            tree.tried += 1
            queue.task_done()

    admin = {"Authorization": "Basic YWRtaW46YWRtaW4="}  # admin:admin
    async with aiohttp.ClientSession(url, headers=admin, raise_for_status=True) as session:
        await create_folder("-shared-", root, tree.top)
        async with asyncio.TaskGroup() as group:
            workers = [group.create_task(work()) for _ in range(UPLOADS)]
            await queue.join()
            for worker in workers:
                worker.cancel()
