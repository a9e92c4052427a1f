import pytest

from tests.support.sandbox import sandbox


@pytest.fixture(scope="session")
def findings_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("findings")


@pytest.fixture(scope="session")
def server(findings_folder):
    with sandbox(findings_folder) as server:
        yield server


@pytest.fixture
def bucket(findings_folder):
    """An empty folder that `server` serves."""
    folder = findings_folder / f"b{len(list(findings_folder.iterdir()))}"
    folder.mkdir()
    return folder
