"""AWS Signature Version 4 for GETs that differ only in their path, with the rest worked out once."""

import hmac
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

_EMPTY_BODY = sha256().hexdigest()


class Signer:
    """Good for the few minutes around its making that a server's clock allows."""

    def __init__(self, credentials: Any, region: str, service: str, host: str, headers: Mapping[str, str]) -> None:
        """`credentials` are botocore's, frozen. `headers` are any further ones to sign, with lower-case names."""
        stamp = datetime.now(UTC).strftime("%Y%m%dT%H%M%SZ")
        token = {"x-amz-security-token": credentials.token} if credentials.token else {}
        self.headers = {**headers, **token, "host": host, "x-amz-content-sha256": _EMPTY_BODY, "x-amz-date": stamp}
        """To be sent with each request."""
        names = sorted(self.headers)
        scope = [stamp[:8], region, service, "aws4_request"]
        key = f"AWS4{credentials.secret_key}".encode()
        for part in scope:
            key = hmac.digest(key, part.encode(), "sha256")
        self._mac = hmac.new(key, f"AWS4-HMAC-SHA256\n{stamp}\n{'/'.join(scope)}\n".encode(), "sha256")
        lines = "".join(f"{name}:{' '.join(self.headers[name].split())}\n" for name in names)
        self._after_path = f"\n\n{lines}\n{';'.join(names)}\n{_EMPTY_BODY}"
        self.authorization = (
            f"AWS4-HMAC-SHA256 Credential={credentials.access_key}/{'/'.join(scope)}, "
            f"SignedHeaders={';'.join(names)}, Signature="
        )
        """The header's value, up to the signature."""

    def signature(self, path: str) -> str:
        mac = self._mac.copy()
        mac.update(sha256(f"GET\n{path}{self._after_path}".encode()).hexdigest().encode())
        return mac.hexdigest()
