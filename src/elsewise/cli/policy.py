"""The policy that --policy states: formulas, and models with their targets."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from elsewise.cli import loading
from elsewise.cli.inputs import Data
from elsewise.cli.names import Spellings, fold_header
from elsewise.cli.options import Options, flag_of
from elsewise.cli.targets import OPEN_END, among_classes, stated_target
from elsewise.constraints.expression import renamed
from elsewise.core.errors import InputError, suggestion
from elsewise.core.settings_file import read_settings
from elsewise.core.targets import Probability, Target, is_number
from elsewise.methods.reference import Reference
from elsewise.models.policy import Policy

_KEYS = ("model", "target", "at_least", "range")
_EXAMPLE = 'Write affordable = "payment <= 0.4 * income", or [risk] with model = "risk.skops" and target = "good".'


@dataclass(frozen=True)
class StatedModel:
    source: str | None  # None for the model that --model gives, or that the command trains
    target: Target  # with its labels as typed
    model: Any = None  # once it is loaded


@dataclass(frozen=True)
class StatedPolicy:
    parts: Mapping[str, str | StatedModel]

    @property
    def models(self) -> dict[str, StatedModel]:
        return {name: part for name, part in self.parts.items() if isinstance(part, StatedModel)}

    @property
    def own(self) -> str | None:
        """The first part that names no file, and so means the command's own model."""
        return next((name for name, part in self.models.items() if part.source is None), None)

    def loaded(self, data: Data, options: Options) -> tuple["StatedPolicy", list[str], Data]:
        """With its files loaded and its formulas in the data's spelling; the columns that those read; and DATA."""
        parts, read = dict(self.parts), list[str]()
        for name, part in self.models.items():
            if part.source is not None:
                model, features, data = loading.load(part.source, data, replace(options, classes=None))
                parts[name] = replace(part, model=model)
                read += features
        spellings = Spellings(data.candidates, fold_header)

        def find(typed: str) -> str | None:
            found: str | None = spellings.get(typed)
            read.extend([] if found is None else [found])
            return found

        parts |= {name: renamed(part, find) for name, part in parts.items() if isinstance(part, str)}
        data.table.require(read)
        return StatedPolicy(parts), read or data.candidates[:1], data  # so that an unknown name is the error

    def check_own(self, classes: Sequence[Hashable]) -> None:
        """Before the command trains its model, checks each part that means it against the classes that it will have."""
        for name, part in self.models.items():
            if part.source is None:
                with _in_part(name):
                    among_classes(part.target, classes, in_policy=True)

    def policy(self, own_model: Any, reference: Reference) -> Policy:
        """`reference` holds the data, on which each model shows how it spells its classes."""
        parts: dict[str, Any] = dict(self.parts)
        for name, part in self.models.items():
            model = own_model if part.source is None else part.model
            with _in_part(name):
                classes = reference.with_model(model).for_target(part.target).predictor.classes
                parts[name] = model, among_classes(part.target, classes, in_policy=True)
        return Policy(parts)


@contextmanager
def _in_part(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise error._within(f"The policy's part {name!r}") from error


def read_policy(options: Options) -> StatedPolicy | None:
    if options.policy is None:
        return None
    if given := [name for name in ("target", "at_least", "range", "change") if name in options.stated()]:
        raise InputError(f"{flag_of(given[0])} does not go with --policy.", "State each model's target in the file.")
    parts = {}
    for name, entry in read_settings(dict, options.policy, "policy").items():
        try:
            parts[name] = entry if isinstance(entry, str) else _model(entry, options)
        except InputError as error:
            raise error._within(f"{options.policy}, part {name!r}") from error
    policy = StatedPolicy(parts)
    if not parts:
        raise InputError(f"{options.policy} states no part.", _EXAMPLE)
    if options.model and policy.own is None:
        raise InputError(f"No part of {options.policy} uses --model.", "Leave `model` out of the part that means it.")
    return policy


def trains(options: Options) -> bool:
    """Whether the command has to train a model."""
    policy = read_policy(options)
    return options.model is None and (policy is None or policy.own is not None)


def _model(entry: Any, options: Options) -> StatedModel:
    if not isinstance(entry, dict) or not entry.keys() & {"target", "range"}:
        raise InputError("It is neither a formula nor a model with its target.", _EXAMPLE)
    for key in (key for key in entry if key not in _KEYS):
        raise InputError(f"There is no key {key!r}.", suggestion(key, _KEYS))
    source, at_least, ends = (entry.get(key) for key in ("model", "at_least", "range"))
    if not isinstance(source, str | None) or not (at_least is None or is_number(at_least)):
        raise InputError("`model` must be text, and `at_least` a number.")
    if ends is not None and not (isinstance(ends, list) and len(ends) == 2):
        raise InputError("`range` must be a pair, such as [0, 140] or [-inf, 140].")
    if ends is not None and (entry.keys() & {"target", "at_least"}):
        raise InputError("`range` is for a regression, and `target` and `at_least` are for a class.", "Keep one kind.")
    if ends is not None and not all(is_number(end) or str(end).strip().lower() in OPEN_END for end in ends):
        raise InputError(f"`range` takes two numbers, and not {ends!r}.", "Write an open end as -inf or inf.")
    if ends is None and entry.get("target") in (None, []):
        raise InputError("`target` names no class.", _EXAMPLE)
    assert options.policy is not None
    if source and ((beside := options.policy.parent / source).exists() or ":" not in source):  # or module:object
        source = str(beside)
    target = stated_target(replace(options, target=_texts(entry.get("target")), range=_texts(ends)))
    return StatedModel(source, target if at_least is None else Probability(target, at_least))


def _texts(values: Any) -> Any:
    """As a flag would give them."""
    return None if values is None else [str(value) for value in (values if isinstance(values, list) else [values])]
