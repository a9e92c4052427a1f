"""Opens a URL on the fast transport."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from storeload.errors import InputError, require_extra
from storeload.storage.store import Store

_CLASSES = {
    "s3": "s3.FastS3FileSystem",
    "gs": "gcs.FastGCSFileSystem",
    "http": "http.FastHTTPFileSystem",
    "https": "http.FastHTTPFileSystem",
}


async def open_fast_store(url: str, links: list[str], options: Mapping[str, Any], *, fail_on_missing: bool) -> Store:
    """`links` are the URL's protocols."""
    if len(links) > 1 or links[0] not in _CLASSES:
        what = "a chained URL" if len(links) > 1 else "a local path" if links == ["file"] else f"{links[0]}://"
        raise InputError(f"the fast transport reads s3://, gs:// and http(s)://, not {what}. Use --transport standard")
    require_extra("fast", "httptools")
    require_extra("fast", "uvloop")
    from storeload.storage.fast.filesystem import FastStore

    module, _, name = _CLASSES[links[0]].partition(".")
    kind = getattr(import_module(f"{__package__}.{module}"), name)
    # As fsspec does, the options may stand under the protocol's name.
    settings = {key: value for key, value in options.items() if key != links[0]} | dict(options.get(links[0], {}))
    fs = await asyncio.to_thread(kind, skip_instance_cache=True, **settings)
    fs._loop = asyncio.get_running_loop()
    return FastStore(url, fs, kind._strip_protocol(url).rstrip("/"), fail_on_missing=fail_on_missing)
