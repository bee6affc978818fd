"""Reading a dataclass of settings from a TOML or JSON file."""

import json
import tomllib
from collections.abc import Collection
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar

from elsewise.core.errors import InputError, suggestion

MAX_FILE_BYTES = 10_000_000
Settings = TypeVar("Settings")


def read_settings(kind: type[Settings], path: str | Path, noun: str, paths: Collection[str] = ()) -> Settings:
    """The file's keys are the fields of `kind`, or any if it is `dict`. `noun` is the word in "a glossary file".

    The keys in `paths` name other files, from this one's folder.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in (".toml", ".json"):
        raise InputError(f"{path}: a {noun} file must end in .toml or .json.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The limit for a {noun} file is {MAX_FILE_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        stated = tomllib.loads(text) if suffix == ".toml" else json.loads(text, object_pairs_hook=_once)
        if not isinstance(stated, dict):
            raise InputError(f"The file must map names to values, and holds a {type(stated).__name__}.")
        known = [item.name for item in fields(kind)] if is_dataclass(kind) else list(stated)
        for key in stated:
            if key not in known:
                raise InputError(f"There is no key {key!r} in a {noun} file.", suggestion(key, known))
        return kind(**stated | {key: path.parent / stated[key] for key in paths if stated.get(key) is not None})
    except InputError as error:
        raise error._within(path) from error
    except (OSError, ValueError, TypeError, RecursionError) as error:
        raise InputError(f"{path} cannot be read as UTF-8 {suffix[1:].upper()}: {error}") from error


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would let a repeated key silently replace an entry."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"The key {key!r} appears twice.", "Merge the two entries.")
        found[key] = value
    return found
