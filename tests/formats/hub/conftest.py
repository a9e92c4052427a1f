import shutil

import pytest

from storeload.formats.hub.deeplake_import import import_deeplake
from tests.support.data import HUB_ARCHIVE, unpack


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """The folder of datasets that Hub's own releases wrote. Leave them unchanged."""
    folder = tmp_path_factory.mktemp("hub")
    unpack(HUB_ARCHIVE, folder)
    return next(folder.rglob("dl3_plain")).parent


@pytest.fixture
def copy_of(datasets, tmp_path):
    return lambda name: shutil.copytree(datasets / name, tmp_path / name)


@pytest.fixture(scope="session")
def deeplake():
    return import_deeplake()
