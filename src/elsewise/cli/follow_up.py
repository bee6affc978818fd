"""`elsewise follow-up`: `explain`, for people who have had advice before."""

from dataclasses import replace
from warnings import warn

import pandas as pd

from elsewise.cli import explain, output
from elsewise.cli.names import fold_header
from elsewise.cli.options import Options
from elsewise.cli.preparation import Setup, prepare
from elsewise.cli.query_rows import QueryRows, query_rows
from elsewise.core.errors import InputError, listing
from elsewise.explaining.earlier import POSITIONS, Earlier, opened
from elsewise.explaining.engine import Engine
from elsewise.explaining.result import Result
from elsewise.models.goal import spelt_target
from elsewise.presentation.letter import require_target
from elsewise.results.record import plain, recorded_target


def run(options: Options) -> None:
    assert options.earlier is not None
    if options.earlier.resolve().is_relative_to(options.out.resolve()):
        raise InputError("--out holds the earlier advice, which a later visit may need.", "Choose another --out.")
    earlier = opened(options.earlier)
    options = explain.with_implied(options)
    if options.letters:
        require_target(earlier.run["target"], "The earlier advice had none. Begin again with `explain` and --target.")
    out, letters = explain.checked_output(options), explain.letter_writer(options)
    setup = prepare(options, default_target=recorded_target(earlier.run))
    is_restated = options.target or options.range or options.change
    if is_restated and plain(spelt_target(setup.target, setup.reference.predictor)) != earlier.run["target"]:
        raise InputError("The target is not that of the earlier advice.", "Leave out the flags that state it.")
    if dropped := [field for field in earlier.run["constraints"] if not getattr(setup.constraints, field, True)]:
        warn(f"The earlier advice kept to {listing(dropped)}, and this run does not. State them again.", stacklevel=1)
    earlier.check_columns(setup.reference.schema)
    asked = _stored_rows(earlier, options) if options.rows is None else _returning_rows(earlier, setup)
    rows = None if options.rows is None and options.limit is None else asked.named

    def search(engine: Engine) -> Result:
        return engine.follow_up(earlier, rows, **setup.search)

    explain.answer(setup, asked, search, out, letters)


def _stored_rows(earlier: Earlier, options: Options) -> QueryRows:
    frame = earlier.returning(None)[0].iloc[: options.limit]
    labels, frame = frame.index, frame.reset_index(drop=True)
    if labels.name is not None and labels.name in POSITIONS:
        return QueryRows(frame, None, labels)
    name = output.own_name(str(labels.name or "id"), frame.columns.astype(str))
    return QueryRows(frame.assign(**{name: labels.to_flat_index()}), name, labels)


def _returning_rows(earlier: Earlier, setup: Setup) -> QueryRows:
    """Those of --rows, with their IDs spelt as the earlier ones were."""
    asked, known = query_rows(setup), earlier.people.index
    if asked.id is None:
        if known.name != asked.labels.name or not known.equals(asked.labels):
            raise InputError(
                "Without --id, people are known only by their lines, and those of --rows are not the earlier ones.",
                "Give --id to both commands.",
            )
        return asked
    if known.name in POSITIONS and known.inferred_type == "integer":
        raise InputError("The earlier advice has no IDs to match --id with.", "Give --id to both commands.")
    by_text = {str(label): label for label in known}
    name = known.name if fold_header(known.name) == fold_header(asked.id) else asked.id
    return replace(asked, labels=pd.Index([by_text.get(str(label), label) for label in asked.labels], name=name))
