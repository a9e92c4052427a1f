"""The sandbox server over a test's own folder."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from storeload.sandbox import addresses
from storeload.sandbox.launch import Order, SandboxProcess


@dataclass(frozen=True)
class Server:
    port: int
    pid: int
    log_path: Path

    @property
    def endpoint(self):
        return addresses.endpoint(self.port)

    def locate(self, path, scheme="s3"):
        """The URL and storage options for `bucket/key`, over s3, gs or http."""
        return addresses.locate(self.port, path, scheme)

    def log(self):
        """Each request so far: time, method, path, range, status, bytes and fault."""
        *lines, _unfinished = self.log_path.read_text().split("\n")
        return [json.loads(line) for line in lines]


@contextmanager
def sandbox(folder, network=None, port=0):
    """`network` is a dict of a scenario's network settings."""
    with TemporaryDirectory() as scratch:
        log = Path(scratch, "access.jsonl")
        process = SandboxProcess(Order(content=Path(folder), network=network or {}, port=port, log=log))
        try:
            yield Server(process.outcome.port, process.pid, log)
        finally:
            process.stop()
