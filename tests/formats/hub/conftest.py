import shutil
from contextlib import ExitStack

import pytest

from storeload.formats.hub.deeplake_import import import_deeplake
from tests.support.data import HUB_ARCHIVE, target, unpack
from tests.support.sandbox import sandbox


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """The folder of datasets that Hub's own releases wrote. Leave them unchanged."""
    folder = tmp_path_factory.mktemp("hub")
    unpack(HUB_ARCHIVE, folder)
    return next(folder.rglob("dl3_plain")).parent


@pytest.fixture
def copy_of(datasets, tmp_path):
    return lambda name: shutil.copytree(datasets / name, tmp_path / "bucket" / name)


@pytest.fixture(scope="session")
def deeplake():
    return import_deeplake()


@pytest.fixture
def served(tmp_path):
    """Starts the sandbox over `tmp_path/bucket`, and gives it with the target for a dataset in there."""
    with ExitStack() as stack:

        def serve(name, client, network=None, **settings):
            server = stack.enter_context(sandbox(tmp_path, network))
            url, options = server.locate(f"bucket/{name}")
            return server, target(url, "hub", client, storage_options=options, **settings)

        yield serve
