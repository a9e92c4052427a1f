"""Branches and commits, and the line of commits that a ref stands for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from storeload.errors import InputError, suggestion
from storeload.formats.hub import limits
from storeload.formats.hub.damage import require
from storeload.formats.hub.pickles import Instance

_LISTED = 10


class _Commit(BaseModel):
    parent: str | None


class _VersionFile(BaseModel):
    branches: dict[str, str]
    commits: dict[str, _Commit]


def _commit_id(node: Any) -> str:
    """Old files give a branch's node, newer ones its id."""
    found = _attributes(node).get("commit_id") if isinstance(node, Instance) else node
    require(isinstance(found, str), "a commit has no id")
    return str(found)


def _attributes(node: Any) -> dict[str, Any]:
    require(isinstance(node, Instance) and isinstance(node.state, dict), "a commit is not a node")
    state: dict[str, Any] = node.state
    return state


def table(pickled: Any, name: str) -> dict[str, Any]:
    found = pickled.get(name) if isinstance(pickled, dict) else None
    if not isinstance(found, dict) or not all(isinstance(key, str) for key in found):
        raise ValueError(f"it has no table {name!r}")
    return found


def _some(names: list[str]) -> str:
    shown = ", ".join(repr(name[:100]) for name in names[:_LISTED]) or "none"
    return shown + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


@dataclass(frozen=True)
class History:
    branches: Mapping[str, str]
    parents: Mapping[str, str | None]

    @classmethod
    def from_json(cls, data: bytes) -> "History":
        parsed = _VersionFile.model_validate_json(data)
        return cls(parsed.branches, {name: commit.parent for name, commit in parsed.commits.items()})

    @classmethod
    def from_pickled(cls, pickled: Any, branch_table: str) -> "History":
        parents = {name: _attributes(node).get("parent") for name, node in table(pickled, "commit_node_map").items()}
        return cls(
            {name: _commit_id(head) for name, head in table(pickled, branch_table).items()},
            {name: None if parent is None else _commit_id(parent) for name, parent in parents.items()},
        )

    def lineage(self, ref: str) -> list[str]:
        """The ref's commit, then its ancestors."""
        if ref not in self.branches and ref not in self.parents:
            raise InputError(
                f"no branch or commit {ref!r}.{suggestion(ref, self.branches)} Set ref to one of the "
                f"branches ({_some(list(self.branches))}) or commits ({_some(list(self.parents))})"
            )
        line: dict[str, None] = {}
        commit: str | None = self.branches.get(ref, ref)
        while commit is not None:
            require(re.fullmatch(r"[\w-]{1,128}", commit), f"{commit[:100]!r} is not a commit id")
            require(commit in self.parents, f"commit {commit} is not listed")
            require(commit not in line, f"commit {commit} is its own ancestor")
            require(len(line) < limits.COMMITS, f"the history is over {limits.COMMITS:,} commits long")
            line[commit] = None
            commit = self.parents[commit]
        return list(line)
