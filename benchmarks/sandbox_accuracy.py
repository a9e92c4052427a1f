"""What a client measures against what the sandbox was set to: python -m benchmarks.sandbox_accuracy"""

import asyncio
import resource
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import psutil

from storeload.sandbox.addresses import HOST
from storeload.sandbox.launch import Order, SandboxProcess

SIZES = {"tiny": 100, "chunk": 45_000, "large": 20_000_000}
SECONDS = 5


async def _client(port: int, name: str, wait: float, until: float, spans: list[tuple[float, float]]) -> None:
    """Bare sockets, so that the client adds next to nothing."""
    await asyncio.sleep(wait)
    reader, writer = await asyncio.open_connection(HOST, port, limit=2**20)
    while (started := perf_counter()) < until:
        writer.write(f"GET /bucket/{name} HTTP/1.1\r\nHost: sandbox\r\n\r\n".encode())
        assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 200")
        left = SIZES[name]
        while left:
            left -= len(await reader.readexactly(min(left, 2**20)))
        spans.append((started, perf_counter()))
    writer.close()


async def _load(port: int, name: str, clients: int) -> list[tuple[float, float]]:
    spans: list[tuple[float, float]] = []
    until = perf_counter() + SECONDS
    await asyncio.gather(*(_client(port, name, number / 1000, until, spans) for number in range(clients)))
    return spans


def _measure(folder: Path, network: dict[str, Any], name: str, clients: int) -> dict[str, float]:
    server = SandboxProcess(Order.model_validate({"content": folder, "network": network}))
    try:
        process = psutil.Process(server.pid)
        idle = sum(process.cpu_times()[:2])
        spans = asyncio.run(_load(server.outcome.port, name, clients))
        cpu_seconds = sum(process.cpu_times()[:2]) - idle
    finally:
        server.stop()
    rate = len(spans) / (spans[-1][1] - min(start for start, _ in spans))
    return {
        "ms, median": 1000 * median(end - start for start, end in spans),
        "requests/s": rate,
        "MB/s": rate * SIZES[name] / 1e6,
        "requests per CPU-second": len(spans) / max(cpu_seconds, 0.01),
    }


def main() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    cases: list[tuple[dict[str, Any], str, int, str]] = [
        ({"delay": "20ms"}, "tiny", 8, "ms, median"),
        ({"delay": "1000ms"}, "tiny", 2000, "ms, median"),
        ({"bandwidth": "80MB"}, "large", 1, "MB/s"),
        ({"total_bandwidth": "40MB"}, "chunk", 64, "MB/s"),
        ({"request_rate": 500}, "tiny", 64, "requests/s"),
        ({}, "chunk", 16, "requests per CPU-second"),
    ]
    print("| Setting | Connections | Object bytes | Measured |\n|---|--:|--:|---|")
    with TemporaryDirectory() as scratch:
        Path(scratch, "bucket").mkdir()
        for name, size in SIZES.items():
            Path(scratch, "bucket", name).write_bytes(bytes(size))
        for network, name, clients, unit in cases:
            setting = ", ".join(f"`{key}` {value}" for key, value in network.items()) or "none"
            value = _measure(Path(scratch), network, name, clients)[unit]
            print(f"| {setting} | {clients:,} | {SIZES[name]:,} | {value:,.1f} {unit} |", flush=True)


if __name__ == "__main__":
    main()
