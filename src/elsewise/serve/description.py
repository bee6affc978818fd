"""The columns and the server's constraints, for a client that builds a form from them."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from elsewise.constraints.assumptions import as_entries
from elsewise.constraints.compilation import CompiledConstraints
from elsewise.constraints.limits import limits_on
from elsewise.constraints.spec import DECLARATIONS
from elsewise.core.arrays import Array
from elsewise.core.text import capitalised
from elsewise.data.disclosure import rounded_limit
from elsewise.presentation.limits import predicate
from elsewise.presentation.units import Unit
from elsewise.results.record import plain
from elsewise.serve import limits, replies
from elsewise.serve.cells import JsonColumn
from elsewise.serve.service import Service

_MOST_CODES = 100  # a column with more distinct numbers holds amounts


def describe(service: Service) -> replies.Description:
    run, data = service.run, service.reference.codes
    return {
        "columns": [_column(service, cell, codes) for cell, codes in zip(service.cells.each, data.T, strict=True)],
        "one_hot": [_group(service, *pair) for pair in service.engine.spec.one_hot.items()],
        "constraints": run["constraints"],
        "assumed": run["assumed"],
        "target": run["target"],
        "classes": run["model"]["classes"],
        "measure": run["measure"],
        "method": run["method"],
        "takes_weights": service.engine.takes_weights,
        "rows": 0 if service.cases is None else len(service.cases),
        "limits": {name.lower(): value for name, value in vars(limits).items() if name.isupper()},
    }


def _feature(service: Service, name: Hashable, levels: list[Any]) -> replies.FeatureEntry:
    phrasing = service.phrasing
    found = [limit for limit in limits_on(service.constraints, name) if (limit.kind, limit.entry) != ("steps", 1)]
    notes = dict.fromkeys(filter(None, (predicate(phrasing, limit) for limit in found)))
    return {
        "name": str(name),
        "label": capitalised(phrasing.name(name)),
        "constraints": plain(_constraints_on(service.constraints, name)),
        "notes": service.say("It {limits}.", limits=service.language.listed(list(notes))) if notes else "",
        "level_names": [phrasing.level(name, level) for level in levels],
    }


def _constraints_on(constraints: CompiledConstraints, name: Hashable) -> dict[str, Any]:
    """By field, the entries about one column or group, stated or assumed. One that only lists it is True."""
    spec, position = constraints.spec, constraints.schema.positions.get(name)
    assumed = as_entries([item for item in constraints.assumed if item.column == name], constraints.schema)
    assumed.pop("order", None)  # it may hold a rare category
    found = {}
    for field, declaration in DECLARATIONS.items():
        for entries in filter(None, [assumed.get(field), getattr(spec, field)]):
            if declaration.form == "by column" and name in entries:
                found[field] = entries[name]
            elif declaration.form == "list" and declaration.holds == "column" and name in entries:
                found[field] = True
    if position is not None and constraints.domain.immutable[position] and spec.mutable is not None:
        found["immutable"] = True
    return found


def _column(service: Service, cell: JsonColumn, codes: Array) -> replies.ColumnEntry:
    column = service.constraints.schema.columns[service.schema.positions[cell.column.name]]
    spec = service.constraints.spec
    is_number, special = column.kind == "number", column.special if column.kind == "number" else ()
    levels = [cell.write(code) for code in special] if is_number else cell.levels
    if column.name in spec.order:
        levels = list(dict.fromkeys([*map(cell.write, spec.order[column.name]), *levels]))
    values = cell.public[np.isin(cell.public, column.values)] if is_number and column.values is not None else ()
    distinct = np.unique(codes[~np.isnan(codes)]) if is_number else ()
    few = map(cell.write, distinct if len(distinct) <= _MOST_CODES else ())
    words = {value: service.phrasing.code_words(column.name, value) for value in few}
    return {
        **_feature(service, column.name, levels),
        "kind": column.kind,
        "low": cell.write(column.rounded_low) if is_number else None,
        "high": cell.write(column.rounded_high) if is_number else None,
        "step": 10.0**-column.decimals if is_number else None,
        "whole": column.whole,
        "values": list(map(cell.write, values)) or None,
        "named_values": [value for value, name in words.items() if name],
        "value_names": list(filter(None, words.values())),
        "is_coded": bool(words) and all(words.values()),
        "levels": levels,
        "has_blanks": bool(np.isnan(codes).any()),
        "typical": _typical(cell, codes[~np.isnan(codes) & ~np.isin(codes, special)]),
        "blank_name": service.phrasing.level(column.name, None),
        "holds_numbers": is_number or column.levels.dtype.kind in "iuf",
        "unit": _unit(service.phrasing.unit(column.name)),
    }


def _unit(unit: Unit) -> replies.UnitEntry:
    sign = "%" * (unit.kind == "%")
    return {
        "before": unit.before,
        "after": sign + unit.after,
        "singular": sign + (unit.singular or unit).after,
        "factor": 100 if sign else 1,
        "decimals": unit.precision if unit.kind in ("f", "%") else None,
        "grouped": "," in unit.flags and not unit.holds_years,
    }


def _typical(cell: JsonColumn, codes: Array) -> Any:
    """A number's median, rounded if few rows hold it, or else the commonest level. It is nobody's own."""
    column = cell.column
    common = codes[np.isin(codes, cell.public)]
    if column.kind != "number":
        return cell.write(column.value(int(np.bincount(common.astype(np.intp)).argmax()))) if len(common) else None
    if not len(codes):
        return None
    median = np.quantile(common if column.values is not None and len(common) else codes, 0.5, method="lower")
    if median not in cell.public:
        median = np.clip(rounded_limit(median, column.high - column.low, -1), column.rounded_low, column.rounded_high)
    return cell.write(median)


def _group(service: Service, name: Hashable, dummies: Any) -> replies.OneHotGroup:
    positions = [service.schema.position(dummy, "") for dummy in dummies]
    columns, data = [service.schema.columns[position] for position in positions], service.reference.codes[:, positions]
    lines = np.unique(data[~np.isnan(data).any(axis=1)], axis=0)
    may_be_empty = any(
        not any(column.value(code) for column, code in zip(columns, line, strict=True)) for line in lines
    )
    return {**_feature(service, name, list(dummies)), "columns": list(map(str, dummies)), "may_be_empty": may_be_empty}
