import os
import subprocess
from pathlib import Path

import pytest

from storeload.runs.revisions import describe
from tests.support.in_process import storeload
from tests.support.records import result, store

LONG = "def moved():\n" + "".join(f"    line_{n} = {n}\n" for n in range(20))
ODD = 'sp ace/"é\t|\n.py'


def git(*arguments):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    return subprocess.check_output(["git", *identity, *arguments], text=True, env=environment).strip()


def commit(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).unlink() if text is None else Path(name).write_text(text)
    git("add", "--all")
    git("commit", "--quiet", "--message", "Change")
    return git("rev-parse", "HEAD")


@pytest.fixture
def commits(tmp_path, monkeypatch):
    """A base that has moved on since the head's branch left it."""
    monkeypatch.chdir(tmp_path)
    git("init", "--quiet", "--initial-branch", "main")
    fork = commit({"old.py": LONG, "gone.py": "class Gone:\n    pass\n", "docs/a.md": "a"})
    base = commit({"later.py": "def not_ours():\n    pass\n"})
    git("switch", "--quiet", "--detach", fork)
    changed = {"old.py": None, "new.py": LONG.replace("= 3", "= 4"), "gone.py": None, "docs/a.md": "b"}
    head = commit(changed | {"bad.py": "def (", ODD: "def odd():\n    return\n"})
    monkeypatch.chdir("docs")
    return base, head


def test_the_pull_requests_own_changes_are_listed_from_any_folder(commits):
    files = {
        file.path: (file.renamed_from, file.problem, [(d.name, d.status, d.changed_lines) for d in file.definitions])
        for file in describe(*commits).files
    }
    assert files == {
        "bad.py": (None, "does not parse", []),
        "gone.py": (None, None, [("Gone", "deleted", 2)]),
        "new.py": ("old.py", None, [("moved", "changed", 1)]),
        ODD: (None, None, [("odd", "added", 2)]),
    }


@pytest.mark.parametrize("unknown", ["0" * 40, "--help"])
def test_a_recorded_commit_that_is_not_here_is_only_a_warning(commits, unknown):
    assert "has both commits" in describe(commits[0], unknown).problem


def test_a_summary_names_the_commits_that_ran_and_folds_their_changes(commits, tmp_path):
    base, head = (store(tmp_path / sha, result(environment={"git_commit": sha})) for sha in commits)
    text = storeload("summary", head, "--base", base).out
    assert f"initial `{commits[0][:12]}` and terminal `{commits[1][:12]}`" in text
    assert "| Gone | class, deleted | 2 | 2 |" in text.partition("<details>")[2]


def test_a_mistyped_reference_is_refused_before_any_run(commits):
    done = storeload("compare", "--base", "touch ran", "--head", "touch ran", "--base-ref", "mian")
    assert (done.code, Path("ran").exists()) == (2, False)
    assert "no commit 'mian'" in done.err
