"""Names the cause of a failed read, whichever library raised it."""

import aiohttp

from storeload.errors import Cause, ReadError
from storeload.storage.meter import Meter


def status_cause(status: int) -> str | None:
    if status < 400 or status == 404:
        return None
    if status in (401, 403):
        return f"{Cause.DENIED} ({status})"
    return f"throttled ({status})" if status in (429, 503) else f"HTTP {status}"


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def connection_cause(error: BaseException) -> Cause | None:
    for link in _chain(error):
        if isinstance(link, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError | ConnectionRefusedError):
            return Cause.NO_CONNECTION
        if isinstance(link, TimeoutError):
            return Cause.TIMEOUT
        if isinstance(link, aiohttp.ClientPayloadError):
            return Cause.SHORT_BODY
        if isinstance(link, aiohttp.ClientConnectionError | ConnectionError):
            return Cause.RESET
    return None


def _status_in(error: BaseException) -> str | None:
    for link in _chain(error):
        if isinstance(link, aiohttp.ClientResponseError):
            return status_cause(link.status)
        if isinstance(response := getattr(link, "response", None), dict):  # botocore's ClientError.
            return status_cause(response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
    return None


def cause_of(error: Exception, meter: Meter | None = None) -> str | None:
    """The cause if it lies with the store or is already named; None if the error came from decoding or a loader."""
    if isinstance(error, ReadError):
        return error.cause
    # The error's own account comes first: the meter also knows of other requests that were waiting to be retried.
    if cause := _status_in(error) or connection_cause(error) or (meter and meter.failure):
        return str(cause)
    if isinstance(error, PermissionError):
        return Cause.DENIED.value
    if isinstance(error, FileNotFoundError):
        return Cause.NOT_FOUND.value
    # Decoders raise OSError too (gzip, Pillow), but without a number.
    return Cause.STORAGE.value if isinstance(error, OSError) and error.errno else None
