"""Opens the store behind a URL."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import fsspec

from storeload.errors import InputError, suggestion
from storeload.storage.fast.opening import open_fast_store
from storeload.storage.local import LocalStore
from storeload.storage.store import Store

_METERED = {
    "s3": "storeload.storage.s3.MeteredS3FileSystem",
    "gs": "storeload.storage.gcs.MeteredGCSFileSystem",
    "http": "storeload.storage.http.MeteredHTTPFileSystem",
    "https": "storeload.storage.http.MeteredHTTPFileSystem",
}
TILEDB_SECTIONS = ("vfs", "sm", "ssl")
"""Storage options named like `vfs.min_batch_size` are TileDB's own, and fsspec never sees them."""


def protocols(url: str) -> list[str]:
    """Each link of a chained URL, outermost first."""
    links = url.replace("[::", "[").split("::") if "://" in url else []
    return [link.partition("://")[0] for link in links] or ["file"]


def open_filesystem(url: str, options: Mapping[str, Any]) -> tuple[fsspec.AbstractFileSystem, str]:
    """The filesystem and the path in it. It may block to look for credentials."""
    for protocol in protocols(url):
        if protocol not in (known := fsspec.available_protocols()):
            raise InputError(f"fsspec knows no protocol {protocol!r}.{suggestion(protocol, known)}")
        if protocol in _METERED:
            # Registered, so that chained URLs and a user's own loader get the metered classes as well.
            module, _, name = _METERED[protocol].rpartition(".")
            fsspec.register_implementation(protocol, getattr(import_module(module), name), clobber=True)
    options = {name: value for name, value in options.items() if name.partition(".")[0] not in TILEDB_SECTIONS}
    filesystem, path = fsspec.url_to_fs(url, skip_instance_cache=True, **options)
    return filesystem, path.rstrip("/")


async def open_store(
    url: str, options: Mapping[str, Any], *, transport: str = "standard", fail_on_missing: bool = False
) -> Store:
    """`url` is in the spelling that `clean_url` gives."""
    links = protocols(url)
    if transport == "fast":
        return await open_fast_store(url, links, options, fail_on_missing=fail_on_missing)
    fs, root = await asyncio.to_thread(open_filesystem, url, options)
    if fs.async_impl:
        # Blocking calls from threads then share this loop, and its connections, with the awaited ones.
        fs._loop = asyncio.get_running_loop()
    kind = LocalStore if links == ["file"] else Store
    return kind(url, fs, root, metered=links[-1] in _METERED, fail_on_missing=fail_on_missing)
