"""What the words of a column's name and values show it to be. The words themselves are in vocabulary.toml."""

import re
import tomllib
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from babel import Locale

AGE = "age"
Words = tuple[str, ...]
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_AMOUNT = re.compile(r"(\d+(?:,\d{3})*(?:\.\d+)?) ?([a-z]*)")
_MOST_LEVELS = 300  # more are neither a trait's nor a scale's: there are about 250 countries
_LONGEST_LIFE = 120  # years; larger numbers are in a smaller unit
_LONGEST_COMPOUND = 40  # letters


def words_of(text: object) -> Words:
    """In lower case and without accents, however they are cased or joined."""
    bare = "".join(sign for sign in unicodedata.normalize("NFKD", str(text)) if not unicodedata.combining(sign))
    return tuple(word.lower() for word in _WORD.findall(bare))


def trait_by_name(name: Hashable, distinct: int, is_category: bool) -> str:
    """The protected trait that a column with this name and this many values holds; empty if none."""
    words, vocabulary = _words_of_name(name), _vocabulary()
    is_flag = distinct <= 2
    is_amount = not (is_category or is_flag) and (distinct > _MOST_LEVELS or _holds(words, vocabulary["amounts"]))
    for trait, signs in vocabulary["traits"].items():
        if is_amount and not signs.get("measured"):
            continue
        vague = signs.get("vague_names", ())
        says_no_more = set(words) <= {*vague, *vocabulary["fillers"]}
        if (
            _holds(words, signs["names"])
            or (_holds(words, vague) and (is_category or is_flag or says_no_more) and _is_its_subject(words, vague))
            or (is_flag and _holds(words, signs.get("values", ())))
            or (is_flag and _is_only(words, signs.get("vague_values", ())))
        ):
            return trait
    return ""


def trait_by_values(levels: Sequence[Any]) -> str:
    """The protected trait whose categories these are; empty if none."""
    if len(levels) > _MOST_LEVELS:
        return ""
    known = [words_of(level) for level in levels if isinstance(level, str) and not is_unknown(level)]
    known = [words for words in known if words != ("other",)]
    for trait, signs in _vocabulary()["traits"].items():
        if {" ".join(words) for words in known} in map(set, signs.get("initials", ())):
            return trait
        plain = [
            _holds(words, signs.get("values", ())) or (signs.get("countries", False) and words in _countries())
            for words in known
        ]
        held = sum(
            sure or _holds(words, signs.get("vague_values", ())) for sure, words in zip(plain, known, strict=True)
        )
        if any(plain) and held >= max(2, len(known) / 2):
            return trait
    return ""


def names_free_text(name: Hashable) -> bool:
    return _holds(_words_of_name(name), _vocabulary()["free_text"])


def clock_rate(name: Hashable, is_age: bool, highest: float) -> int | None:
    """By how much a column rises in a year, if its name suggests that only time moves it."""
    words, signs = _words_of_name(name), _vocabulary()["clocks"]
    if "per" in words or _holds(words, _vocabulary()["amounts"]):
        return None
    unit = next(filter(None, (signs["per_year"].get(word.removesuffix("s")) for word in words)), None)
    if not (is_age or _holds(words, signs["names"]) or (unit and _holds(words, signs["elapsed"]))):
        return None
    longest = _LONGEST_LIFE if is_age else _LONGEST_LIFE / 2
    return unit or next((rate for rate in (1, 12, 365) if highest <= longest * rate), None)


def is_unknown(level: object) -> bool:
    """Whether a category only says that the value is missing."""
    if not isinstance(level, str):
        return False
    words, signs = words_of(level), _vocabulary()["unknown"]
    if not words:
        return level.strip() in ("", "?", "??", "???", "-", "--", ".")
    return (" ".join(words) in signs["whole"] and not re.search(r"[\d+]", level)) or _holds(words, signs["within"])


def marks_unknown(name: Hashable) -> bool:
    """Whether a column of 0 and 1 with this name says that some value is missing."""
    words = words_of(name)
    return len(words) > 1 and words[-1] in _vocabulary()["unknown"]["indicators"]


def evident_order(levels: Sequence[Any]) -> list[Any] | None:
    """Categories from lowest to highest, if their text shows that: bands of a number, or the words of a scale.

    Those that stand for a missing value come first.
    """
    if len(levels) > _MOST_LEVELS or not all(isinstance(level, str) for level in levels):
        return None
    unknown, known = ([level for level in levels if is_unknown(level) == flag] for flag in (True, False))
    places = _places_on_a_scale(known) or _places_of_bands(known)
    if len(known) < 2 or places is None or len(set(places)) < len(known):
        return None
    return unknown + [level for _, level in sorted(zip(places, known, strict=True))]


def _places_on_a_scale(levels: Sequence[str]) -> list[tuple[float, int]] | None:
    phrases = [" ".join(words_of(level)) for level in levels]
    scale = next((scale for scale in _vocabulary()["orders"]["scales"] if set(phrases) <= set(scale)), None)
    return None if scale is None else [(scale.index(phrase), 0) for phrase in phrases]


def _places_of_bands(levels: Sequence[str]) -> list[tuple[float, int]] | None:
    """Each band's first number, and whether it lies below, from or above that."""
    signs, places, is_banded = _vocabulary()["orders"], list[tuple[float, int]](), False
    for level in levels:
        text = level.lower()
        if not (amounts := _AMOUNT.findall(text)):
            if not _holds(words_of(text), signs["nothing"]):
                return None
            places.append((-float("inf"), 0))
            continue
        units = [signs["units"].get(unit.removesuffix("s")) for _, unit in amounts]
        size = float(amounts[0][0].replace(",", "")) * next(filter(None, units), 1)
        rest = _AMOUNT.sub(r" \2", text)
        side = 0 if len(amounts) > 1 else _says(rest, signs["above"]) - _says(rest, signs["below"])
        is_banded |= bool(side or any(units)) or (len(amounts) > 1 and _says(rest, signs["between"]))
        places.append((-size if re.match(r"[^\w.]*[-−]\d", text) else size, side))
    return places if is_banded else None


def _says(text: str, signs: Iterable[str]) -> bool:
    return any(_holds(words_of(text), [sign]) if sign[0].isalpha() else sign in text for sign in signs)


def _holds(words: Words, phrases: Iterable[str]) -> bool:
    text = f" {' '.join(words)} "
    return any(f" {phrase} " in text for phrase in phrases)


def _is_only(words: Words, phrases: Iterable[str]) -> bool:
    fillers = _vocabulary()["fillers"]
    return " ".join(word for word in words if word not in fillers) in phrases


def _is_its_subject(words: Words, vague: Sequence[str]) -> bool:
    """ "Partner" is a trait alone, and a filler in "partner_job"."""
    fillers = _vocabulary()["fillers"]
    return any(word in vague and word not in fillers for word in words) or set(words) <= set(fillers)


def _words_of_name(name: Hashable) -> Words:
    return tuple(part for word in words_of(name) for part in _parts(word) or (word,))


def _parts(word: str) -> Words | None:
    """A word as known words with nothing left over, so that "customerage" holds an age and "mortgage" does not."""
    known = _known_words()
    if word in known or len(word) > _LONGEST_COMPOUND:
        return (word,) if word in known else None
    # Parts of one or two letters would find "age" in "nage" and "sex" in "insex", so only "of" may join two words.
    found: dict[int, Words] = {0: ()}
    for end in range(2, len(word) + 1):
        for start in [start for start in found if word[start:end] in known]:
            if end - start > 2 or word[start:end] in ("of", "is", "id"):
                found.setdefault(end, (*found[start], word[start:end]))
    return found.get(len(word))


@cache
def _vocabulary() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "vocabulary.toml").read_text(encoding="utf-8"))


@cache
def _known_words() -> frozenset[str]:
    vocabulary = _vocabulary()
    lists = [
        signs.get(key, ()) for signs in vocabulary["traits"].values() for key in ("names", "vague_names", "values")
    ]
    phrases = [phrase for listed in (*lists, vocabulary["fillers"], vocabulary["free_text"]) for phrase in listed]
    return frozenset(word for phrase in phrases for word in phrase.split())


@cache
def _countries() -> frozenset[Words]:
    """Codes of digits are regions, such as "Europe", and of the languages only the common ones have two letters."""
    english, spanish = Locale("en"), Locale("es")
    places = [name for own in (english, spanish) for code, name in own.territories.items() if code.isalpha()]
    return frozenset(map(words_of, [*places, *(name for code, name in english.languages.items() if len(code) == 2)]))
