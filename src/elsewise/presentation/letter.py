"""The letter to one person. It is made from that row alone, so it holds nothing of any other."""

import datetime as dt
import math
import traceback
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from elsewise.core import causes
from elsewise.core.errors import InputError, listing
from elsewise.core.targets import Probability
from elsewise.core.text import capitalised
from elsewise.presentation import sentences
from elsewise.presentation.follow_up import since_then
from elsewise.presentation.language import later
from elsewise.presentation.phrasing import Phrasing, row_name
from elsewise.presentation.reasons import own_values, reasons_by_row
from elsewise.presentation.rendering import environment
from elsewise.presentation.steps import ENSUING, Step, as_item, steps
from elsewise.results.schema import ALREADY_MET, FIXED
from elsewise.results.tables import EVERY_ROW, Answer, ResultTables, RowLine, answers, by_row, checked_row, row_lines

# The whole text of the page's one <style>, for a server that allows it by its hash.
STYLE = "\n" + (files("elsewise.presentation") / "templates" / "letter.css").read_text(encoding="utf-8")
DEFAULT_FIELDS = ("recipient", "sender", "contact", "note")
MAX_TEMPLATE_BYTES = 10_000_000  # leaves room for a logo
_FEW_NAMES, _MOST_NAMES = 8, 30  # in one sentence
# The styles of a printed page, by the most lines, as the largest type would break them, that fit on one sheet.
_DENSITIES = {"": 22, "compact": 33, "dense": 56, "densest": math.inf}
_LINE = 95  # in characters
_HEADINGS = {
    "why": later("Why"),
    "what": later("What would change the decision"),
    "held": later("What we assumed"),
}


@dataclass(frozen=True)
class LetterReason:
    text: str
    changeable: str  # as in `Result.reasons`

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class LetterOption:
    heading: str
    steps: list[str]
    effects: list[str] = field(default_factory=list)  # what follows from the steps
    warning: str = ""
    figures: str = ""  # what the model gives, and what is proved, for a sender who wants it told

    def __str__(self) -> str:
        return " ".join(filter(None, [*self.steps, *self.effects, self.warning]))


@dataclass(frozen=True)
class Letter:
    """All that a template receives of one person, as text."""

    name: str  # the row's label
    reference: str
    status: str
    decision: str
    is_assessed: bool = True  # false where the model fails on the row
    progress: str = ""  # in a follow-up: what has been achieved, and what has become of the earlier advice
    reasons_lead: str = ""
    reasons: list[LetterReason] = field(default_factory=list)
    way_forward: str = ""  # it leads into the options, or stands in their place
    options: list[LetterOption] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on the options
    density: str = ""  # the largest type in which it should fit one sheet


def letter(
    tables: ResultTables,
    row: int,
    title: str | None = None,
    template: str | Path | None = None,
    fields: Mapping[str, Any] | None = None,
) -> str:
    """A whole HTML page for the row at that position."""
    return next(LetterWriter(template, fields, title).pages(tables, checked_row(tables, row)))


def require_target(
    target: Any, cure: str = "Explain the rows again with the class that people want as `target`."
) -> None:
    """Nothing in a model says which of its classes is the good one, so a letter needs to be told."""
    if target is None:
        raise InputError(
            "A letter needs a named target. Without one each row is asked for the other class, so someone who is "
            "approved would be told how to be refused.",
            cure,
        )


class LetterWriter:
    """The sender's template, or else ours, with the fields that all the letters share."""

    def __init__(
        self, template: str | Path | None = None, fields: Mapping[str, Any] | None = None, title: str | None = None
    ) -> None:
        self._path, self._fields, self._title = template, checked_fields(fields, template is None), title
        self._template = environment().get_template("letter.html") if template is None else _read(template)

    def check(self, own_fields: Collection[str] = ()) -> None:
        """Tries the template on a letter of each kind, so that it does not fail after a long search."""
        own = checked_fields(dict.fromkeys(own_fields, "text"), self._path is None)
        run = {"target": True, "measure": "decision", "constraints": {}, "time": dt.date.today().isoformat()}
        shared = frame(Phrasing(run, personal=True), self._title, self._fields | own)
        met = Letter("1", "1", ALREADY_MET, "text")
        refused = replace(met, status="not_found", reasons=[LetterReason("text", FIXED)])
        for sample in (replace(refused, status="found", options=[LetterOption("text", ["text"])]), refused, met):
            self._rendered(shared, sample)

    def pages(
        self, tables: ResultTables, rows: slice = EVERY_ROW, own: Sequence[Mapping[str, Any]] | None = None
    ) -> Iterator[str]:
        """The page of each of the rows, in order. `own` has further fields for each."""
        require_target(tables.run["target"])
        phrasing = Phrasing(tables.run, personal=True)
        shared = frame(phrasing, self._title, self._fields)
        for place, content in enumerate(contents(tables, phrasing, rows)):
            yield self._rendered(
                frame(phrasing, self._title, {**self._fields, **own[place]}) if own else shared, content
            )

    def _rendered(self, shared: dict[str, Any], content: Letter) -> str:
        values = {**shared["fields"], **shared, **vars(content)}
        if self._path is None:
            return self._template.render(values, letter=content, letter_style=STYLE)
        try:
            return self._template.render(values)
        except Exception as error:  # a template can raise anything that its arithmetic does
            lines = [
                frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == "<template>"
            ]
            where = f"{self._path}, line {lines[-1]}" if lines else self._path
            cure = (
                f"It can use `fields`, and {listing(sorted(set(values) - {'fields'}), 40)}. It can read no other file."
            )
            raise InputError(f"The letter's template ({where}) fails: {error}.", cure) from error


def checked_fields(fields: Mapping[str, Any] | None, for_default: bool) -> dict[str, Any]:
    if fields is not None and not (isinstance(fields, Mapping) and all(isinstance(key, str) for key in fields)):
        raise InputError("`fields` must map names to values.", 'Give a dict, such as {"sender": "The loans team"}.')
    if for_default and (unused := [key for key in fields or () if key not in DEFAULT_FIELDS]):
        warnings.warn(
            f"The default letter uses the fields {listing(DEFAULT_FIELDS)}, not {listing(unused)}.", stacklevel=5
        )
    return dict(fields or {})


def _read(path: str | Path) -> Template:
    """With no loader, a template can name no other file."""
    sandbox = ImmutableSandboxedEnvironment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    try:
        if Path(path).stat().st_size > MAX_TEMPLATE_BYTES:
            raise InputError(f"The limit for a letter's template is {MAX_TEMPLATE_BYTES:,} bytes.")
        return sandbox.from_string(Path(path).read_text(encoding="utf-8-sig"))
    except TemplateSyntaxError as error:
        raise InputError(f"The letter's template ({path}, line {error.lineno}) is faulty: {error.message}") from error
    except (OSError, UnicodeError, TypeError, RecursionError) as error:
        cure = "Give the path of a Jinja file in UTF-8."
        raise InputError(f"The letter's template {str(path)[:200]} cannot be read: {error}.", cure) from error


def frame(phrasing: Phrasing, title: str | None, fields: Mapping[str, Any]) -> dict[str, Any]:
    """What is the same in every letter of a run."""
    say, time = phrasing.say, phrasing.run.get("time")
    recipient, sender, contact, note = (
        "" if pd.isna(own := fields.get(name)) is True else own for name in DEFAULT_FIELDS
    )
    review = later(
        "If any of your details are wrong, or you would like a person to review the decision, please contact {contact}."
    )
    return {
        "fields": dict(fields),
        "language": phrasing.language.code,
        "title": say("Our decision") if title is None else title,
        "date": phrasing.language.date(dt.datetime.fromisoformat(time).date()) if time else "",
        "greeting": recipient and say("Dear {recipient},", recipient=recipient),
        "note": note,
        "headings": {name: say(heading) for name, heading in _HEADINGS.items()},
        "held": " ".join(_held(phrasing)),
        "caveat": say(
            "We checked this against the criteria that we use today. It is not a promise: our criteria may change, "
            "and there may be other ways to meet them."
        ),
        "review": contact and say(review, contact=str(contact).rstrip(".")),
        "closing": sender and say("Yours sincerely,"),
    }


def _held(phrasing: Phrasing) -> Iterator[str]:
    language = phrasing.language
    fixed, rising, falling, free = (
        list(dict.fromkeys(map(phrasing.name, names)))
        for names in (*map(phrasing.limited, ("immutable", "increase", "decrease")), phrasing.stated("mutable"))
    )
    yield phrasing.say("We assumed that your other details stay as they are.")
    if free and len(fixed) > max(len(free), _FEW_NAMES):
        yield phrasing.say("We looked only at changes to {names}.", names=language.listed(free, _MOST_NAMES))
        rising, falling = ([name for name in names if name in free] for names in (rising, falling))
    elif fixed:
        yield phrasing.say("We treated {names} as fixed.", names=language.listed(fixed, _MOST_NAMES))
    if rising:
        yield phrasing.say("We took it that {names} cannot go down.", names=language.listed(rising, _MOST_NAMES))
    if falling:
        yield phrasing.say("We took it that {names} cannot go up.", names=language.listed(falling, _MOST_NAMES))


def contents(tables: ResultTables, phrasing: Phrasing, rows: slice) -> Iterator[Letter]:
    """What each of the rows is told. `phrasing` is a personal one."""
    say, index = phrasing.say, tables.status.index
    options, reasons = by_row(answers(tables, rows)), reasons_by_row(tables, phrasing, rows)
    coded = {name: codes for name in phrasing.columns if (codes := phrasing.special_codes(name))}
    held = " ".join(_held(phrasing))
    is_named = bool(index.name) and phrasing.language.is_english  # no glossary translates an index's name
    for (row, now), values in zip(row_lines(tables, rows).items(), own_values(tables, rows), strict=True):
        name, taken = row_name(index[row]), [steps(phrasing, answer) for answer in options[row]]
        said = Letter(
            name=name,
            reference=phrasing.row_title(index, row) if is_named else say("Reference: {name}", name=name),
            status=now.status,
            decision=_decision(phrasing, now),
            is_assessed=now.cause != causes.MODEL,
            progress=" ".join(since_then(tables, phrasing, row, now)),
            reasons_lead=_reasons_lead(phrasing, len(reasons[row])) if row in reasons else "",
            reasons=[LetterReason(f"{capitalised(own.text)}.", own.changeable) for own in reasons.get(row, ())],
            way_forward=_way_forward(phrasing, now, taken),
            options=[_option(phrasing, now, *pair) for pair in zip(options[row], taken, strict=True)],
            notes=list(_notes(phrasing, taken, values, coded)) if taken else [],
        )
        yield replace(said, density=_density(said, held))


def _decision(phrasing: Phrasing, now: RowLine) -> str:
    """A class's raw label means nothing to a reader, so without words for it the target is "our criteria"."""
    say, is_met = phrasing.say, now.status == ALREADY_MET
    if now.cause == causes.MODEL or math.isnan(now.before):
        return say("We could not assess the details that we hold for you, so this letter gives no decision.")
    if phrasing.run["measure"] == "prediction":
        parts = {
            "value": phrasing.value(now.before),
            "aim": phrasing.aim(now.starting_value),
            "what": phrasing.estimate,
        }
        if is_met:
            return say(
                "From the details that we hold for you, {what} is {value}. That meets the aim, which is {aim}.", **parts
            )
        return say("From the details that we hold for you, {what} is {value}. The aim is {aim}.", **parts)
    if isinstance(phrasing.target, Probability):  # the cut-off decides, and the likeliest class does not
        outcome = phrasing.verdict(is_met)
    else:
        outcome = None if now.decision is None else phrasing.outcome_words(now.decision)
    if outcome:
        return say("We have assessed the details that we hold for you, and the result is: {outcome}.", outcome=outcome)
    if is_met:
        return say("We have assessed the details that we hold for you, and they meet our criteria.")
    return say("We have assessed the details that we hold for you, and at present they do not meet our criteria.")


def _reasons_lead(phrasing: Phrasing, count: int) -> str:
    return phrasing.language.plural(
        "This is the main reason:", "These are the main reasons, with the most important first:", count
    )


def _way_forward(phrasing: Phrasing, now: RowLine, taken: list[list[Step]]) -> str:
    say = phrasing.say
    if now.status == ALREADY_MET:
        return say("You do not need to change anything.")
    if now.cause == causes.MODEL:
        return ""
    if now.cause == causes.STOPPED:
        return say("We have not yet worked out what would change this.")
    if not taken:
        return say("We looked for a change that we could suggest to you, and did not find one that would be enough.")
    most = max(sum(step.kind != ENSUING for step in own) for own in taken)
    if len(taken) == 1:
        return phrasing.language.plural(
            "This step would be enough:", "These steps, taken together, would be enough:", most
        )
    if most == 1:
        return say("Any one of these options would be enough:")
    return say("Any one of these options would be enough, if you take all of its steps:")


def _option(phrasing: Phrasing, now: RowLine, answer: Answer, taken: list[Step]) -> LetterOption:
    return LetterOption(
        heading=phrasing.say("Option {number}", number=answer.line.rank),
        steps=[as_item(phrasing, step) for step in taken if step.kind != ENSUING],
        effects=list(sentences.in_sentences(phrasing, [step for step in taken if step.kind == ENSUING])),
        warning=sentences.broken_laws(phrasing, answer.line),
        figures=sentences.notes(phrasing, answer.line, phrasing.measure(now.decision)),
    )


def _notes(
    phrasing: Phrasing, taken: list[list[Step]], values: Mapping[Any, Any], coded: Mapping[Any, list[Any]]
) -> Iterator[str]:
    if any(step.is_one_figure for own in taken for step in own):
        yield phrasing.say(
            "Where a step gives one new figure, we checked that figure only. Going further may not work."
        )
    if kept := _unrecorded(phrasing, values, coded):
        yield phrasing.say("We left these as they are recorded: {names}.", names=phrasing.language.listed(kept, 12))


def _unrecorded(phrasing: Phrasing, values: Mapping[Any, Any], coded: Mapping[Any, list[Any]]) -> list[str]:
    """A row's blanks and special codes, which no answer changes."""
    found = []
    for name, value in values.items():
        if (is_blank := pd.isna(value) is True) or value in coded.get(name, ()):
            plain = phrasing.say("blank") if is_blank else phrasing.say("a code, not an amount")
            words = phrasing.code_words(name, None if is_blank else value) or plain
            found.append(phrasing.say("{name} ({value})", name=phrasing.name(name), value=words))
    return found


def _density(said: Letter, held: str) -> str:
    texts = [said.progress, *map(str, said.reasons), *said.notes, held]
    texts += [
        text for option in said.options for text in (option.heading, *option.steps, *option.effects, option.warning)
    ]
    lines = sum(math.ceil(len(text) / _LINE) for text in texts) + 3 * bool(said.reasons)
    return next(name for name, most in _DENSITIES.items() if lines <= most)
