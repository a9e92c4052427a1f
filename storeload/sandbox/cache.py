"""Keeps generated samples between runs."""

import os
import shutil
import sys
from pathlib import Path

from platformdirs import user_cache_path

from storeload.errors import InputError
from storeload.sandbox.samples import Recipe
from storeload.scenario.sandbox import Sample
from storeload.scenario.urls import expanded

BUCKET = "synthetic"


def cached_sample(sample: Sample) -> Path:
    """The sample's place in its bucket. It is moved there whole, so one that exists is complete."""
    cache = expanded(os.environ.get("STORELOAD_CACHE_DIR") or user_cache_path("storeload")).absolute()
    recipe = Recipe.of(sample)
    path = cache / "samples" / BUCKET / recipe.file_name
    try:
        if not path.exists():
            _generate_once(recipe, path, cache / "unfinished" / recipe.file_name)
    except OSError as error:
        raise InputError(
            f"cannot keep the sample in {cache}: {error.strerror or error}. Set STORELOAD_CACHE_DIR to another folder"
        ) from None
    return path


def _generate_once(recipe: Recipe, path: Path, workspace: Path) -> None:
    from filelock import FileLock

    from storeload.sandbox.generation import generate

    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{workspace}.lock"):
        if path.exists():
            return
        print(
            f"storeload: generating the synthetic sample {recipe.name} ({recipe.samples:,} samples) "
            f"as {recipe.stored_as}, once, in {path.parent}",
            file=sys.stderr,
        )
        shutil.rmtree(workspace, ignore_errors=True)  # Left by a process that was killed.
        workspace.mkdir()
        try:
            generate(recipe, workspace / path.name)
            (workspace / path.name).rename(path)
        finally:
            shutil.rmtree(workspace)
