"""gcsfs, metered."""

import os
from typing import Any

import aiohttp

from storeload.storage.aiohttp_meter import session_settings

# gcsfs reads these as it is imported. Its experimental class talks gRPC, which cannot be metered and stalls on
# emulators, and its telemetry probes the metadata address.
os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")

from gcsfs.core import GCSFileSystem


class MeteredGCSFileSystem(GCSFileSystem):  # type: ignore[misc]
    session_kwargs: dict[str, Any]

    async def _set_session(self) -> aiohttp.ClientSession:
        if self._session is None and "middlewares" not in self.session_kwargs:
            self.session_kwargs = {**session_settings(), **self.session_kwargs}
        session: aiohttp.ClientSession = await super()._set_session()
        return session

    def settings(self) -> dict[str, Any]:
        return {"max_pool_connections": None, "attempts": self.retries, "credentials": self.credentials.method}

    async def disconnect(self) -> None:
        if self._session is not None:
            await self._session.close()
