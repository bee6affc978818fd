"""The page's own sentences. Their catalogues are apart from the letters', and a user's one catalogue serves both."""

import json
from importlib.resources import files

from elsewise.presentation.language import Language


def page_language(letters: Language) -> Language:
    return Language(letters.code, letters.catalogue, files(__package__) / "catalogues")


def as_script(language: Language) -> str:
    """The module from which the page takes its sentences and the marks in its numbers. It holds nothing of the data."""
    exported = {"messages": language.translations(), "decimal": language.digits("."), "group": language.digits(",")}
    return "".join(f"export const {name} = {json.dumps(value)};\n" for name, value in exported.items())
