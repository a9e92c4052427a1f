"""Imports deeplake 3 so that it calls nobody, writes nothing at home and leaves asyncio alone."""

import os
import sys
from functools import cache
from importlib import import_module
from importlib.metadata import distribution
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

from storeload.errors import InputError, require_extra

_CONFIG = "deeplake.client.config"


def _preload_config(path: str) -> None:
    """With its files under ~/.activeloop unreadable, deeplake takes consent as refused and skips its version check."""
    spec = spec_from_file_location(_CONFIG, path)
    assert spec is not None and spec.loader is not None
    config = sys.modules[_CONFIG] = module_from_spec(spec)
    spec.loader.exec_module(config)
    vars(config).update(REPORTING_CONFIG_FILE_PATH=os.devnull, HUB_PYPI_VERSION_PATH=os.devnull)


@cache
def import_deeplake() -> ModuleType:
    require_extra("hub", "deeplake")
    installed = distribution("deeplake")
    if not installed.version.startswith("3."):
        # Version 4 starts a crash reporter on import, and cannot read through fsspec.
        raise InputError(
            f"deeplake {installed.version} is installed, and --client library needs 3.9. "
            "In storeload's folder, run: pip install '.[hub]'"
        )
    os.environ["BUGGER_OFF"] = "true"
    _preload_config(str(installed.locate_file("deeplake/client/config.py")))
    # deeplake does without nest_asyncio if the import fails. With it, every task in the process would be patched.
    earlier = sys.modules.get("nest_asyncio")
    sys.modules["nest_asyncio"] = None  # type: ignore[assignment]
    try:
        deeplake = import_module("deeplake")
    finally:
        del sys.modules["nest_asyncio"]
        if earlier is not None:
            sys.modules["nest_asyncio"] = earlier
    # This module looks up the user's name, and copes only with a file that is absent.
    vars(import_module("deeplake.client.utils")).update(REPORTING_CONFIG_FILE_PATH="")
    return deeplake
