"""The real `locust` command, in a process of its own: importing Locust here would patch pytest for gevent."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support.servers import free_port

ROOT = Path(__file__).parents[2]
PATIENCE = 120


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, default=str)


def write_scenario(path, targets, **settings):
    tables = [("", settings), *(("[[target]]\n", target) for target in targets)]
    path.write_text(
        "".join(head + "".join(f"{key} = {_toml(item)}\n" for key, item in table.items()) for head, table in tables)
    )
    return path


def target_table(server, path, scheme="s3", **settings):
    """A scenario's target for a dataset on one of the test servers."""
    url, options = server.locate(path) if scheme == "s3" else server.locate(path, scheme)
    return {"url": url, **settings, "storage_options": options | settings.get("storage_options", {})}


def target_flags(url, options):
    return ["-H", url, *(f"--storage-option={key}={json.dumps(value)}" for key, value in options.items())]


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found


def has_ended(process):
    with suppress(psutil.NoSuchProcess):
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    return True


def private_link():
    """By default every master listens on one port of every interface, where another test's workers would find it."""
    port = str(free_port())
    return {"LOCUST_MASTER_BIND_HOST": "127.0.0.1", "LOCUST_MASTER_BIND_PORT": port, "LOCUST_MASTER_NODE_PORT": port}


class Locust:
    """Runs in `folder`, which gets its output and `results/`."""

    def __init__(self, folder, files, arguments, environment):
        folder.mkdir(parents=True, exist_ok=True)
        self.results = folder / "results"
        self._log = folder / "output.txt"
        paths = [str(ROOT / "locustfiles" / f"{name}.py") if name.isalpha() else name for name in str(files).split(",")]
        command = [Path(sys.executable).with_name("locust"), "-f", ",".join(paths), "--only-summary", *arguments]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                list(map(str, command)),
                cwd=folder,
                env={**os.environ, **private_link(), "LOCUST_RESULTS": str(self.results), **environment},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._log.read_text()

    @property
    def code(self):
        try:
            return self.process.wait(PATIENCE)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"Locust did not end:\n{self.output}") from None

    @property
    def result(self):
        assert (self.results / "result.json").exists(), self.output
        return json.loads((self.results / "result.json").read_text())

    @property
    def targets(self):
        return {target["name"]: target for target in self.result["targets"]}

    @property
    def target(self):
        (target,) = self.result["targets"]
        return target

    def await_output(self, text):
        wait_for(lambda: text in self.output or self.process.poll() is not None)
        assert text in self.output, self.output

    def descendants(self, module=""):
        children = psutil.Process(self.process.pid).children(recursive=True)
        return [child for child in children if not has_ended(child) and module in " ".join(child.cmdline())]


@contextmanager
def started(folder, files, *arguments, environment=None):
    """`files` is comma-separated: names of shipped locustfiles, or paths."""
    run = Locust(folder, files, arguments, environment or {})
    try:
        yield run
    finally:
        if run.process.poll() is None:
            for process in run.descendants():
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            run.process.kill()
            run.process.wait()


def headless(folder, files, *arguments, expect=0, environment=None):
    """A whole run, which must give that exit code and no traceback."""
    with started(folder, files, "--headless", *arguments, environment=environment) as run:
        assert run.code == expect, run.output
    assert "Traceback" not in run.output, run.output
    return run
