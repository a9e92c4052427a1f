import re
import subprocess
from pathlib import Path

from tests.support.servers import program

ROOT = Path(__file__).parents[2]


def assert_both_clean(folder):
    files = sorted(folder.glob("*.yml"))
    done = subprocess.run([program("actionlint"), *files], capture_output=True, text=True)
    assert len(files) >= 2
    assert (done.returncode, done.stdout) == (0, "")


def test_the_workflows_are_clean_under_actionlint():
    assert_both_clean(ROOT / ".github" / "workflows")


def test_the_workflows_to_copy_are_clean_under_actionlint(tmp_path):
    blocks = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / "pull-requests.md").read_text(), re.S)
    for number, block in enumerate(blocks):
        (tmp_path / f"{number}.yml").write_text(block)
    assert_both_clean(tmp_path)
