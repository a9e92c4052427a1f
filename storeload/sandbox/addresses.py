"""How clients reach the sandbox."""

from typing import Any
from urllib.parse import quote

HOST = "127.0.0.1"


def endpoint(port: int) -> str:
    return f"http://{HOST}:{port}"


def locate(port: int, path: str, scheme: str) -> tuple[str, dict[str, Any]]:
    """The URL of `bucket/key`, and storage options with which a client looks for no credentials, region or proxy."""
    if scheme == "http":
        return f"{endpoint(port)}/{quote(path)}", {}
    anonymous: dict[str, dict[str, Any]] = {
        "s3": {"anon": True, "client_kwargs": {"region_name": "us-east-1"}, "config_kwargs": {"proxies": {}}},
        "gs": {"token": "anon"},
    }
    return f"{scheme}://{path}", {"endpoint_url": endpoint(port), **anonymous[scheme]}
