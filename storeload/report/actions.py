"""What a GitHub Actions job offers: the event that started it, and its job summary."""

import os
from pathlib import Path

from pydantic import AliasPath, BaseModel, Field, ValidationError

from storeload.errors import InputError
from storeload.report.github import GitHub


class _PullRequest(BaseModel):
    number: int
    base_repository: int | None = Field(None, validation_alias=AliasPath("base", "repo", "id"))
    head_commit: str | None = Field(None, validation_alias=AliasPath("head", "sha"))


class _WorkflowRun(BaseModel):
    head_sha: str = ""
    head_branch: str | None = None
    head_owner: str | None = Field(None, validation_alias=AliasPath("head_repository", "owner", "login"))
    pull_requests: list[_PullRequest] = Field(default_factory=list)


class _Event(BaseModel):
    repository: int | None = Field(None, validation_alias=AliasPath("repository", "id"))
    pull_request: _PullRequest | None = None
    issue: _PullRequest | None = None
    workflow_run: _WorkflowRun | None = None


def pull_request_of_event(github: GitHub, repository: str) -> int | None:
    """None if no open pull request is at the measured commit any more. Never from an artifact, which a fork writes."""
    event = _read_event()
    if named := event.pull_request or event.issue:
        return named.number
    run = event.workflow_run
    if run is None:
        raise InputError("no pull request is known here. Pass --pr, or run on a pull_request or workflow_run event.")
    # The event lists none for a fork, and may list pull requests into other repositories.
    pulls = [pull for pull in run.pull_requests if pull.base_repository in (None, event.repository)]
    if not pulls and run.head_owner and run.head_branch:
        found = github.items(f"/repos/{repository}/pulls", state="open", head=f"{run.head_owner}:{run.head_branch}")
        pulls = [_PullRequest.model_validate(pull) for pull in found]
    return next((pull.number for pull in pulls if pull.head_commit in (None, run.head_sha)), None)


def _read_event() -> _Event:
    path = os.environ.get("GITHUB_EVENT_PATH")
    try:
        return _Event.model_validate_json(Path(path).read_bytes()) if path else _Event()
    except (OSError, ValidationError):
        raise InputError(f"GITHUB_EVENT_PATH ({path}) holds no readable event. Pass --repo and --pr.") from None


def add_to_job_summary(markdown: str) -> bool:
    """False outside a job."""
    path = os.environ.get("GITHUB_STEP_SUMMARY")
    if not path:
        return False
    try:
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(f"\n{markdown}")
    except OSError as error:
        raise InputError(f"cannot write the job summary {path}: {error.strerror}. Check GITHUB_STEP_SUMMARY.") from None
    return True
