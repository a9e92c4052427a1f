import numpy as np
import pytest

from storeload.cli.main import main


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    """Runs the command in the test's folder, and checks its exit code."""
    monkeypatch.chdir(tmp_path)

    def run(source, destination, format, *flags, exits=0):
        arguments = ["convert", source, destination, "--format", format, *flags]
        monkeypatch.setattr("sys.argv", ["storeload", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        said = "".join(capsys.readouterr())
        assert ended.value.code == exits, said
        return said

    return run


@pytest.fixture
def saved(tmp_path):
    """Two arrays, as .npy files in the folder `npy`."""
    random = np.random.default_rng(0)
    arrays = {"images": random.integers(0, 256, (103, 6, 5), dtype=np.uint8), "scores": random.normal(size=(103, 2))}
    (tmp_path / "npy").mkdir()
    for name, values in arrays.items():
        np.save(tmp_path / "npy" / f"{name}.npy", values)
    return arrays
