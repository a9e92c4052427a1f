"""The functions and classes that differ between two versions of a Python file."""

import ast
import warnings
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

from storeload.results.comparison import Definition

_Type = Literal["class", "function", "method"]
_Node = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef


def changed_definitions(before: bytes, after: bytes) -> list[Definition]:
    """Raises SyntaxError if either does not parse. A definition that only moved has not changed."""
    old, new = _definitions(before), _definitions(after)
    changed = []
    for name, kind in new | old:
        old_lines, new_lines = old.get((name, kind), []), new.get((name, kind), [])
        if old_lines != new_lines:
            changed.append(
                Definition(
                    name=name,
                    type=kind,
                    status="added" if not old_lines else "changed" if new_lines else "deleted",
                    changed_lines=_changed_lines(old_lines, new_lines),
                    total_lines=len(new_lines or old_lines),
                )
            )
    return changed


def _changed_lines(old: list[bytes], new: list[bytes]) -> int:
    """Lines added, deleted or rewritten; a rewritten one counts once."""
    edits = SequenceMatcher(None, old, new).get_opcodes()
    return sum(max(end - start, to - since) for edit, start, end, since, to in edits if edit != "equal")


def _definitions(source: bytes) -> dict[tuple[str, _Type], list[bytes]]:
    """The lines of each, decorators included. Those that share a name, such as a getter and setter, count as one."""
    lines = source.splitlines()
    found: dict[tuple[str, _Type], list[bytes]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
        for name, kind, node in _walk(tree, "", in_class=False):
            first = min(each.lineno for each in (node, *node.decorator_list))
            found.setdefault((name, kind), []).extend(lines[first - 1 : node.end_lineno])
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None
    return found


def _walk(parent: ast.AST, prefix: str, in_class: bool) -> Iterator[tuple[str, _Type, _Node]]:
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, _Node):
            is_class = isinstance(node, ast.ClassDef)
            yield prefix + node.name, "class" if is_class else "method" if in_class else "function", node
            yield from _walk(node, f"{prefix}{node.name}.", is_class)
        elif not isinstance(node, ast.expr):
            yield from _walk(node, prefix, in_class)
