"""Sentences from a message catalogue, and lists, numbers and dates as one language writes them.

The English sentences stand in the code, in `say`, `plural` and `later`. A catalogue is a gettext .po file.
"""

import datetime as dt
import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from gettext import GNUTranslations, NullTranslations
from importlib.resources import files
from importlib.resources.abc import Traversable
from io import BytesIO, StringIO
from typing import Any

from babel import Locale, UnknownLocaleError
from babel.lists import format_list

from elsewise.core.errors import InputError, listing

ENGLISH = "en"
_SHIPPED = files("elsewise.presentation") / "catalogues"
_COMPLETE = "es"  # a catalogue that holds every message
# Filled in by substitution and not by `format`, so that a catalogue can reach nothing but the text of each part.
_PLACE = re.compile(r"\{(\w+)\}")


def later(message: str) -> str:
    """Marks a message that is kept in a table, for `say` to translate when it is used."""
    return message


class Language:
    """`catalogue` is the text of a user's own .po file, which goes before any in the folder `shipped`."""

    def __init__(self, code: str = ENGLISH, catalogue: str | None = None, shipped: Traversable = _SHIPPED) -> None:
        self.catalogue, self._folder = catalogue, shipped
        self.code, self._messages = code.replace("_", "-"), NullTranslations()
        self._base = self.code.partition("-")[0].lower()
        for text in filter(None, [catalogue, _shipped(shipped, self._base)]):
            self._messages.add_fallback(_compiled(text, self.locale))

    @cached_property
    def locale(self) -> Locale:
        try:
            return Locale.parse("en-GB" if self.code == ENGLISH else self.code, sep="-")
        except (ValueError, UnknownLocaleError) as error:
            cure = 'Give a code such as "en", "en-US", "es" or "es-MX".'
            raise InputError(f"There is no language {self.code!r}.", cure) from error

    @property
    def is_english(self) -> bool:
        return self._base == ENGLISH

    def say(self, message: str, /, **parts: object) -> str:
        return _filled(self._messages.gettext(message), parts)

    def plural(self, one: str, many: str, count: int, /, **parts: object) -> str:
        """The form of a message that suits `count`, which fills its place {count}."""
        return _filled(self._messages.ngettext(one, many, count), {"count": self.digits(f"{count:,}"), **parts})

    def digits(self, text: str) -> str:
        """A number that Python wrote, with this language's decimal point and separator of thousands."""
        return text.translate(self._symbols)

    @cached_property
    def _symbols(self) -> dict[int, str]:
        symbols = self.locale.number_symbols["latn"]
        return {ord("."): symbols["decimal"], ord(","): symbols["group"]}

    def listed(self, parts: Sequence[str], most: int | None = None, *, either: bool = False, more: int = 0) -> str:
        """ "a, b and c", or with `either` "a, b or c". Past `most` parts, or with `more`, it ends in "7 others"."""
        if len(parts) == 1 and not more:
            return parts[0]
        if most is not None and len(parts) + more > most + 1:
            parts, more = parts[:most], max(len(parts) - most, 0) + more
        others = [self.plural("{count} other", "{count} others", more)] if more else []
        return format_list([*parts, *others], "or" if either else "standard", self.locale)

    def date(self, day: dt.date) -> str:
        from babel.dates import format_date

        return format_date(day, "long", self.locale)

    def translations(self) -> dict[str, str]:
        """Each message that has no plural, with its places unfilled, for a script to say."""
        return {key: self._messages.gettext(key) for key in self._every_message() if isinstance(key, str)}

    def _every_message(self) -> list[Any]:
        return [message.id for message in _read(_shipped(self._folder, _COMPLETE), self.locale) if message.id]

    def untranslated(self) -> list[str]:
        """The messages that would be given in English."""
        if self.is_english:
            return []
        every = self._every_message()
        ids = [(key, self._messages.gettext(key)) for key in every if isinstance(key, str)]
        ids += [(key[0], self._messages.ngettext(key[0], key[1], 1)) for key in every if not isinstance(key, str)]
        return [key for key, said in ids if key is said]


@lru_cache(maxsize=16)
def language_of(code: str = ENGLISH, catalogue: str | None = None) -> Language:
    return Language(code, catalogue)


def shipped_languages() -> list[str]:
    return [ENGLISH, *sorted(item.name.removesuffix(".po") for item in _SHIPPED.iterdir() if item.name.endswith(".po"))]


def _shipped(folder: Traversable, base: str) -> str:
    return (folder / f"{base}.po").read_text(encoding="utf-8") if base in shipped_languages()[1:] else ""


def _filled(message: str, parts: dict[str, object]) -> str:
    return _PLACE.sub(lambda place: str(parts[place[1]]), message) if parts else message


def _read(text: str, locale: Locale) -> Any:
    from babel.messages.pofile import PoFileError, read_po

    try:
        return read_po(StringIO(text), locale, abort_invalid=True)
    except (PoFileError, ValueError, LookupError) as error:
        raise InputError(f"The catalogue is no valid .po file: {error}.") from error


def _compiled(text: str, locale: Locale) -> GNUTranslations:
    from babel.messages.mofile import write_mo

    catalogue, binary = _read(text, locale), BytesIO()
    for message in catalogue:
        if message.id and not message.fuzzy:
            _check_places(
                *((message.id[-1], message.string) if message.pluralizable else (message.id, [message.string]))
            )
    write_mo(binary, catalogue)
    try:
        return GNUTranslations(BytesIO(binary.getvalue()))
    except ValueError as error:
        raise InputError(f"The catalogue's rule for plurals cannot be read: {error}.") from error


def _check_places(english: str, forms: Sequence[str]) -> None:
    """A sentence without its threshold would be false. Only a count may be spelt out, as in "one year"."""
    wanted = set(_PLACE.findall(english))
    for form in filter(None, forms):
        if not wanted - {"count"} <= set(_PLACE.findall(form)) <= wanted:
            raise InputError(
                f"The catalogue's {form!r} does not have the places of {english!r}.",
                f"Keep {listing(f'{{{place}}}' for place in sorted(wanted)) or 'no braces'} as they are.",
            )
