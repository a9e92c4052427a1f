"""Reads Hub's pickled version files as plain data. Nothing that a pickle names is imported or called."""

import io
import pickle
import pickletools
from typing import Any

from storeload.formats.hub.damage import require

_CLASSES = {
    "hub.api.versioning.VersionNode",
    "hub.core.version_control.commit_node.CommitNode",
    "deeplake.core.version_control.commit_node.CommitNode",
    "collections.defaultdict",
    "builtins.set",
    "datetime.datetime",
}
_TUPLES = {"EMPTY_TUPLE", "TUPLE1", "TUPLE2", "TUPLE3"}
_CALLS = {"REDUCE", "NEWOBJ"}
_PUTS = {"MEMOIZE", "BINPUT", "LONG_BINPUT"}
_GETS = {"BINGET", "LONG_BINGET"}
_OTHERS = {
    *("PROTO", "FRAME", "STOP", "MARK", "GLOBAL", "STACK_GLOBAL", "BUILD"),
    *("NONE", "NEWTRUE", "NEWFALSE", "BININT", "BININT1", "BININT2", "BINFLOAT"),
    *("BINUNICODE", "SHORT_BINUNICODE", "SHORT_BINBYTES"),
    *("EMPTY_DICT", "SETITEM", "SETITEMS", "EMPTY_LIST", "APPEND", "APPENDS", "EMPTY_SET", "ADDITEMS"),
}


class Instance(dict[Any, Any]):
    """Stands for any allowed class. It copies nothing, so a small pickle cannot grow into a large value."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type[Instance]:
        require(f"{module}.{name}" in _CLASSES, f"the pickle names {f'{module}.{name}'!r}, which is not allowed")
        return Instance


def _check_opcodes(data: bytes) -> None:
    """The unpickler allocates whatever a length or memo slot claims, and hashes nested tuples without end."""
    slots = 0
    tuples: set[int] = set()
    after_tuple = False
    for opcode, argument, _ in pickletools.genops(data):
        name = opcode.name
        if name in _PUTS:
            require(argument in (None, slots), "the pickle's memo is out of order")
            if after_tuple:
                tuples.add(slots)
            slots += 1
        elif name == "FRAME":
            require(argument is not None and argument <= len(data), "the pickle is cut short")
        else:
            require(name in _CALLS or not after_tuple, "the pickle holds a tuple, which is not allowed")
            if name in _GETS:
                require(argument not in tuples, "the pickle holds a tuple, which is not allowed")
            elif name not in _OTHERS:
                require(name in _TUPLES or name in _CALLS, f"the pickle uses {name}, which is not allowed")
            after_tuple = name in _TUPLES


def unpickle(data: bytes) -> Any:
    try:
        _check_opcodes(data)
        return _Unpickler(io.BytesIO(data)).load()
    except (pickle.UnpicklingError, AttributeError, TypeError, EOFError, IndexError, OverflowError) as error:
        raise ValueError(f"not a version pickle: {error}") from None
