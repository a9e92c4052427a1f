"""Finds the arrays of a Zarr hierarchy. Each keeps its own metadata, so that a bad one does not spoil the rest."""

import asyncio
import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from storeload.errors import InputError
from storeload.storage.store import Store, together

MAX_FOLDERS = 10_000
_SEARCHED_FOLDERS = 48
"""How far the search goes below a folder that has no metadata of its own."""
_AT_ONCE = 16
_NAME_THEM = "Name the arrays by path with --arrays"


@dataclass(frozen=True)
class Node:
    path: str
    document: dict[str, Any] = field(default_factory=dict)
    is_group: bool = False
    consolidated: list["Node"] | None = None
    """The arrays below a group, if its metadata holds theirs."""
    error: str | None = None


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def _parse(path: str, name: str, data: bytes) -> Node:
    try:
        document = json.loads(data)
        if name == ".zmetadata":
            arrays = {key: value for key, value in document["metadata"].items() if key.split("/")[-1] == ".zarray"}
            members = [Node(join(path, key.rpartition("/")[0]), value) for key, value in arrays.items()]
            return Node(path, is_group=True, consolidated=members)
        if name != "zarr.json":
            return Node(path, dict(document), is_group=name == ".zgroup")
        if document["zarr_format"] != 3:
            return Node(path, error="it is in a draft of Zarr v3, which no current library reads. Rewrite it")
        if document["node_type"] != "group" or not (consolidated := document.get("consolidated_metadata")):
            return Node(path, document, is_group=document["node_type"] == "group")
        arrays = {key: value for key, value in consolidated["metadata"].items() if value["node_type"] != "group"}
        return Node(path, is_group=True, consolidated=[Node(join(path, key), value) for key, value in arrays.items()])
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        return Node(path, error=f"{name} is not Zarr metadata ({type(error).__name__}: {error}). Repair or remove it")


class Hierarchy:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._nodes: dict[str, Node | None] = {}
        self._turn = asyncio.Semaphore(_AT_ONCE)

    async def arrays(self, names: Sequence[str] | None) -> list[Node] | None:
        """The arrays named if all are there, or else every array. None if there is no Zarr data."""
        root = await self._node("")
        if root is not None and root.error is not None:
            raise InputError(root.error)
        if root is not None and not root.is_group:
            return [root]
        known = {node.path: node for node in (root and root.consolidated) or []}
        named = [known.get(name) or await self._node(name) for name in names or []]
        found = [node for node in named if node is not None and not node.is_group]
        if names and len(found) == len(names):
            return found
        if root is None and not found and not await self.leads_to_zarr(""):
            return None
        if root is not None and root.consolidated is not None:
            return sorted(root.consolidated, key=lambda node: node.path)
        if listed := await self._walk():
            return listed
        if not self._is_plain_http:
            raise InputError("the Zarr group holds no arrays. Give the URL of an array, or of a group that has some")
        if absent := [name for name in names or [] if name not in {node.path for node in found}]:
            raise InputError(
                f"there is no array {absent[0]!r}, and the group cannot be listed over HTTP. Check the path"
            )
        raise InputError(f"a group cannot be listed over plain HTTP. {_NAME_THEM}, or run zarr.consolidate_metadata")

    async def leads_to_zarr(self, folder: str) -> bool:
        queue = deque([folder])
        for _ in range(_SEARCHED_FOLDERS):
            if not queue:
                break
            path = queue.popleft()
            if await self._node(path) is not None:
                return True
            # Over HTTP a listing is a GET, which would download the URL whole if it is a file of another format.
            if len(queue) < _SEARCHED_FOLDERS and not self._is_plain_http:
                queue.extend(entry.key for entry in await self._store.entries(path) if entry.is_folder)
        return False

    @property
    def _is_plain_http(self) -> bool:
        return self._store.url.startswith(("http://", "https://"))

    async def _walk(self) -> list[Node]:
        arrays: list[Node] = []
        groups, seen = [""], 0
        while groups:
            folders = [folder for listed in await together(map(self._folders, groups)) for folder in listed]
            if (seen := seen + len(folders)) > MAX_FOLDERS:
                raise InputError(f"the group has over {MAX_FOLDERS:,} members. {_NAME_THEM}")
            groups = []
            for folder, node in zip(folders, await together(map(self._node, folders)), strict=True):
                if node is not None and not node.is_group:
                    arrays.append(node)
                elif await self.leads_to_zarr(folder):
                    groups.append(folder)
        return sorted(arrays, key=lambda node: node.path)

    async def _folders(self, group: str) -> list[str]:
        try:
            async with self._turn:
                return [entry.key for entry in await self._store.entries(group) if entry.is_folder]
        except Exception as error:
            if self._is_plain_http:
                return []
            raise InputError(f"the group cannot be listed ({error}). {_NAME_THEM}, or allow listing") from error

    async def _node(self, path: str) -> Node | None:
        if path not in self._nodes:
            async with self._turn:
                self._nodes[path] = await self._look(path)
        return self._nodes[path]

    async def _look(self, path: str) -> Node | None:
        names = ("zarr.json", ".zarray", ".zgroup") if path else ("zarr.json", ".zarray", ".zmetadata", ".zgroup")
        answers = await asyncio.gather(*(self._store.get(join(path, name)) for name in names), return_exceptions=True)
        for name, answer in zip(names, answers, strict=True):
            if isinstance(answer, bytes):
                return _parse(path, name, answer)
        # Only now: without permission to list, S3 answers 403 for each name that is absent.
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return None
