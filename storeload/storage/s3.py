"""s3fs, metered."""

from typing import Any

import aiohttp
import s3fs
from aiobotocore.httpsession import AIOHTTPSession
from fsspec.asyn import get_loop

from storeload.storage.aiohttp_meter import count_request

# Users stand for separate loader processes, which would each have a pool of their own.
POOL_CONNECTIONS = 65536


class _MeteredSession(AIOHTTPSession):  # type: ignore[misc]
    async def _get_session(self, proxy_url: str | None) -> aiohttp.ClientSession:
        session: aiohttp.ClientSession = await super()._get_session(proxy_url)
        # aiobotocore builds the session itself and takes no arguments for it.
        session._middlewares = (count_request,)
        return session


class MeteredS3FileSystem(s3fs.S3FileSystem):  # type: ignore[misc]
    def _prepare_config_kwargs(self) -> dict[str, Any]:
        defaults = {"max_pool_connections": POOL_CONNECTIONS, "http_session_cls": _MeteredSession}
        return {**defaults, **super()._prepare_config_kwargs()}

    def settings(self) -> dict[str, Any]:
        pool = self._prepare_config_kwargs()["max_pool_connections"]
        return {"max_pool_connections": pool, "max_concurrency": self.max_concurrency, "attempts": self.retries}

    async def disconnect(self) -> None:
        if self._s3 is not None:
            await self._s3creator.__aexit__(None, None, None)

    @staticmethod
    def close_session(loop: object, s3: object) -> None:
        """When collected, s3fs would wait on a store's loop, which has stopped. `disconnect` closes those."""
        if loop is get_loop():  # fsspec's own loop, which writers use.
            s3fs.S3FileSystem.close_session(loop, s3)
