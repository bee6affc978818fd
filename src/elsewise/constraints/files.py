"""Constraints files: TOML or JSON, which can never run code."""

import json
import tomllib
from pathlib import Path
from typing import Any

from elsewise.core.errors import InputError

MAX_FILE_BYTES = 10_000_000


def read_file(path: Path) -> Any:
    kind = path.suffix.lower()
    if kind not in (".toml", ".json"):
        raise InputError("a constraints file must end in .toml or .json.")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"The limit for a constraints file is {MAX_FILE_BYTES:,} bytes.")
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text) if kind == ".toml" else json.loads(text, object_pairs_hook=_once)
    except InputError:
        raise
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"It cannot be read as UTF-8 {kind[1:].upper()}: {error}") from error


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON would let a repeated key silently replace a constraint."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"The key {key!r} appears twice.", "Merge the two entries.")
        found[key] = value
    return found
