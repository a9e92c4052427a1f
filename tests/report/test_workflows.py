import subprocess
from pathlib import Path

from tests.support.servers import program

WORKFLOWS = Path(__file__).parents[2] / ".github" / "workflows"


def test_the_workflows_are_clean_under_actionlint():
    files = sorted(WORKFLOWS.glob("*.yml"))
    done = subprocess.run([program("actionlint"), *files], capture_output=True, text=True)
    assert files
    assert (done.returncode, done.stdout) == (0, "")
