"""Checks the sizes that metadata files claim, since TileDB allocates them first and finds the damage afterwards."""

import re
import struct
from concurrent.futures import ThreadPoolExecutor

import tiledb

from storeload.errors import InputError

MAX_METADATA_BYTES = 256 << 20
# A "generic tile": its stored size, its unpacked size and the size of its filters, among fields of no concern here.
_HEADER = struct.Struct("<4xQQ10xI")
_TIMESTAMPED = re.compile(r"/__\d+_\d+_[0-9a-f]+(_\d+)?$")
_FILES_AT_ONCE = 16


def check_headers(uri: str, folders: list[str], context: tiledb.Ctx) -> list[str]:
    """Gives the files that it checked."""
    vfs = tiledb.VFS(ctx=context)

    def check(file: str) -> None:
        with vfs.open(file, "rb") as opened:
            header = bytes(opened.read(_HEADER.size))
        if len(header) < _HEADER.size or max(_HEADER.unpack(header)) > MAX_METADATA_BYTES:
            raise InputError(
                f"{'/'.join(file.split('/')[-2:])} is cut short, or claims more than the limit of "
                f"{MAX_METADATA_BYTES:,} bytes of metadata. Write or copy it again"
            )

    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        listings = threads.map(vfs.ls, [f"{uri}/{folder}/" for folder in folders])
        found = [file for files in listings for file in files if _TIMESTAMPED.search(file)]
        list(threads.map(check, found))
    return found
