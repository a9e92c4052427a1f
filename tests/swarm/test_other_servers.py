"""Both formats on servers that others wrote, with every sample checked."""

import json
import zlib

import pytest

from tests.support.locust import headless, target_table, write_scenario
from tests.support.servers import gcs_emulator, minio
from tests.swarm.datasets import IMAGES, SAMPLES


@pytest.mark.parametrize("start", [minio, lambda _: gcs_emulator()], ids=["minio", "gcs emulator"])
def test_hub_and_zarr_read_back_whole(tmp_path, served, start):
    sums = [zlib.crc32(image) for image in IMAGES]
    (tmp_path / "sums.json").write_text(
        json.dumps({"arrays": [{"name": name, "sample_crc32": sums} for name in ("", "images")]})
    )
    with start(tmp_path / "store") as store:
        for name in ("hub", "packed.zarr"):
            store.upload(served / "bucket" / name, f"bucket/my data/{name}")
        targets = [
            target_table(store, "bucket/my data/hub", format="hub"),
            target_table(store, "bucket/my data/packed.zarr"),
        ]
        scenario = write_scenario(tmp_path / "scenario.toml", targets, epochs=1, batch_size=64, verify="sums.json")
        run = headless(tmp_path, "hub,zarr", "--scenario", scenario, "-u", 4)
    for target in run.targets.values():
        assert (target["samples"], target["decoded_bytes"], target["failures"]) == (SAMPLES, IMAGES.nbytes, 0)
        assert target["requests"] >= target["batches"]
    assert "minio-test-secret" not in run.output + json.dumps(run.result)
