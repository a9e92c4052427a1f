import os
import tarfile
from pathlib import Path

import pytest

from storeload.scenario.model import Target

HUB_ARCHIVE = Path(__file__).parents[1] / "data" / "hub.tar.gz"


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")


def corpus():
    """The unpacked folder of other implementations' files, which are not ours to ship."""
    if not os.environ.get("STORELOAD_CORPUS"):
        pytest.skip("STORELOAD_CORPUS does not name the corpus folder")
    return Path(os.environ["STORELOAD_CORPUS"])


def target(url, format, client, **settings):
    return Target(name="test", url=str(url), format=format, client=client, **settings)
