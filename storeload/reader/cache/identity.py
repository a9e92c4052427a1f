"""What a preserved cache must have in common with a run for its samples to be that run's."""

import os
from collections.abc import Iterator
from typing import Self

from pydantic import BaseModel

from storeload.formats.dataset import Dataset
from storeload.formats.selection import Selection
from storeload.scenario.model import Target
from storeload.scenario.secrets import scrub
from storeload.storage.opening import protocols

_ENDPOINT_VARIABLES = {"s3": ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), "gs": ("STORAGE_EMULATOR_HOST",)}


def _endpoint(target: Target) -> str | None:
    protocol = protocols(target.url)[-1]
    options = target.storage_options.get(protocol, target.storage_options)  # A chained URL has a table for each link.
    candidates = (
        options.get("endpoint_url"),
        options.get("client_kwargs", {}).get("endpoint_url"),
        options.get("host"),
        *map(os.environ.get, _ENDPOINT_VARIABLES.get(protocol, ())),
    )
    return next((scrub(str(found), {}).rstrip("/") for found in candidates if found), None)


class Identity(BaseModel):
    """Holds no secret. The client and transport are left out, since all of them decode the same values."""

    dataset: str
    endpoint: str | None
    format: str
    commit: str | None
    loader: str | None
    arrays: list[str]
    """In the order of their parts in a record."""
    encodings: list[str]
    samples: int

    @classmethod
    def of(cls, target: Target, dataset: Dataset, selection: Selection) -> Self:
        arrays = sorted(selection.arrays, key=lambda info: info.name)
        return cls(
            # The sandbox has a new port in each run, and a sample's file name is a digest of all that decides it.
            dataset=f"sample {target.url.rpartition('/')[2]}" if target.sample else target.url,
            endpoint=None if target.sample else _endpoint(target),
            format=target.format,
            commit=dataset.settings.get("commit"),
            loader=None if target.client in ("library", "direct") else target.client,
            arrays=[f"{info.name} {info.dtype} {'ragged' if info.shape is None else info.shape}" for info in arrays],
            encodings=[
                f"{info.name} {encoding.kind}" for info in arrays if (encoding := target.encodings.get(info.name))
            ],
            samples=selection.samples,
        )

    def differences(self, wanted: Self) -> Iterator[str]:
        for (key, there), (_, here) in zip(self, wanted, strict=True):
            if there != here:
                yield f"{key} {there or 'none'} in the file, {here or 'none'} here"
