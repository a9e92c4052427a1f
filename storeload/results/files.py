"""Writes files so that an interrupt leaves the old one or the new one, never a part."""

import os
from pathlib import Path
from tempfile import TemporaryFile

from storeload.errors import InputError


def write_atomically(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def ensure_writable(folder: Path) -> None:
    """Called before measuring, so that a bad path does not cost a run."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"cannot write results to {folder}: {error.strerror}. Choose another with --results."
        ) from None
