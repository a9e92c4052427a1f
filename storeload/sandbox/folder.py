"""A folder seen as buckets of objects."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

MAX_PAGE = 1000


@dataclass(frozen=True, slots=True)
class StoredObject:
    key: str
    path: str
    size: int
    modified_ns: int

    @property
    def etag(self) -> str:
        # With a dash in it, S3 clients do not take it for an MD5 to check.
        return f'"{self.modified_ns:x}-{self.size:x}"'


@dataclass
class Page:
    objects: list[StoredObject] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)
    resume_after: str | None = None


class Folder:
    """Only regular files are objects, and no symbolic link is followed, so nothing outside can be reached."""

    def __init__(self, root: Path) -> None:
        self._root = str(root.resolve()).rstrip("/")

    def _status(self, name: str) -> os.stat_result | None:
        path = self._root
        for part in name.split("/"):
            if part in ("", ".", ".."):
                return None
            path = f"{path}/{part}"
            try:
                status = os.lstat(path)
            except (OSError, ValueError):
                return None
            if stat.S_ISLNK(status.st_mode):
                return None
        return status

    def buckets(self) -> list[str]:
        with os.scandir(f"{self._root}/") as entries:
            return sorted(entry.name for entry in entries if entry.is_dir(follow_symlinks=False))

    def has_bucket(self, bucket: str) -> bool:
        status = self._status(bucket)
        return status is not None and stat.S_ISDIR(status.st_mode)

    def find(self, bucket: str, key: str) -> StoredObject | None:
        status = self._status(f"{bucket}/{key}")
        if status is None or not stat.S_ISREG(status.st_mode):
            return None
        return StoredObject(key, f"{self._root}/{bucket}/{key}", status.st_size, status.st_mtime_ns)

    def page(self, bucket: str, prefix: str, delimiter: str, after: str, limit: int) -> Page:
        """The next keys in order. Those with the delimiter past the prefix are rolled up to it."""

        def walk(parent: str) -> Iterator[str]:
            for key in self._children(bucket, parent):
                if not key.endswith("/"):
                    if key > after and key.startswith(prefix):
                        yield key
                elif (key > after or after.startswith(key)) and (key.startswith(prefix) or prefix.startswith(key)):
                    rolled_up = delimiter == "/" and len(key) > len(prefix)
                    yield from islice(walk(key), 1 if rolled_up else None)

        page, last = Page(), after
        for key in walk("") if limit else ():
            cut = key.find(delimiter, len(prefix)) if delimiter else -1
            name = key if cut < 0 else key[: cut + len(delimiter)]
            if name == last:
                continue
            if len(page.objects) + len(page.prefixes) == min(limit, MAX_PAGE):
                page.resume_after = last
                break
            last = name
            if cut >= 0:
                page.prefixes.append(name)
            elif found := self.find(bucket, key):
                page.objects.append(found)
        return page

    def _children(self, bucket: str, parent: str) -> list[str]:
        """Folders end in a slash, which also puts them where their keys sort."""
        try:
            with os.scandir(f"{self._root}/{bucket}/{parent}") as entries:
                return sorted(
                    f"{parent}{entry.name}{'/' if is_folder else ''}"
                    for entry in entries
                    if (is_folder := entry.is_dir(follow_symlinks=False)) or entry.is_file(follow_symlinks=False)
                )
        except OSError:
            return []
