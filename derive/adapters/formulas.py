"""Fits with `data=frame`, whose arguments are names of columns or one formula."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from derive.adapters.frames import to_pandas
from derive.adapters.roles import is_matrix, responses
from derive.runtime.bulk.groups import GroupFits
from derive.runtime.data.tables import Cell, Headed, column_keys, frame_keys, located, named_columns
from derive.runtime.errors import DataError
from derive.runtime.estimator import Estimator
from derive.runtime.inference.fit import Fit
from derive.runtime.spec import Array, Spec

Options = Mapping[str, Any]
Record = dict[str, Any]  # how a formula made the columns, in values that JSON can hold


class Resolved(NamedTuple):
    data: list[Any]
    settings: Options
    options: Options
    record: Record | None


def fit(
    estimator: Estimator,
    data: Sequence[Any],
    weights: Any,
    settings: Options,
    start: Options | None,
    fixed: Options | None,
    method: str,
    options: Options,
) -> Fit:
    found = resolve(estimator, data, settings, options, [weights])
    weights = _column(options["data"], weights, "weights")
    result = estimator.fit(found.data, weights, found.settings, start, fixed, method, found.options)
    result.schema.formula = found.record
    return result


def fit_groups(
    estimator: Estimator,
    data: Sequence[Any],
    weights: Any,
    settings: Options,
    by: Any,
    options: Options,
) -> GroupFits:
    found = resolve(estimator, data, settings, options, [weights, by])
    weights, by = _column(options["data"], weights, "weights"), _column(options["data"], by, "by")
    return estimator.fit_groups(found.data, weights, found.settings, by, found.options)


def _column(frame: Any, given: Any, argument: str) -> Any:
    return named_columns(frame, [given], argument).array if isinstance(given, str) else given


def resolve(
    spec: Spec, data: Sequence[Any], settings: Options, options: Options, taken: list[Any]
) -> Resolved:
    """The data as arrays. `taken` are arguments, such as the weights, that may name a column."""
    options = dict(options)
    frame = options.pop("data", None)
    if (keys := frame_keys(frame)) is None:
        raise DataError(
            "Column names and formulas need data=, a pandas, Polars or Arrow frame or a dict of "
            f"columns{'' if frame is None else f', not {type(frame).__name__}'}."
        )
    given = {column.name: values for column, values in zip(spec.data, data, strict=True)}
    text = data[0] if isinstance(data[0], str) and "~" in data[0] and data[0] not in keys else ""
    if text:
        given[spec.data[0].name] = None
    for name, values in given.items():
        names = [values] if isinstance(values, str) else values
        if isinstance(names, list | tuple) and names and all(isinstance(n, str) for n in names):
            given[name] = named_columns(frame, names, name)
    record = None
    if text:
        named = {name: v.header for name, v in given.items() if isinstance(v, Headed)}
        used = {name for name in taken if isinstance(name, str)}.union(*named.values())
        record = _plan(spec, text, given, [key for key in keys if key not in used], settings)
        given |= _evaluated(record, frame, list(given), options.get("missing") == "drop")
        named |= {
            n: [n] for n, values in given.items() if n not in named and n not in _made(record)
        }
        record["named"] = named
        if "intercept" in settings:
            settings = {**settings, "intercept": record["intercept"]}
    columns = [named_columns(frame, [n], n) if v is None else v for n, v in given.items()]
    return Resolved(columns, settings, options, record)


def _made(record: Record) -> list[str]:
    return [record["matrix"], *record["responses"]]


def _plan(spec: Spec, text: str, given: Options, available: list[str], settings: Options) -> Record:
    """Which of the model's arguments each side of the formula supplies."""
    from derive.adapters.terms import parse_formula  # late: names alone need no formulaic

    if not settings.get("intercept", True):
        text += " - 1"
    terms = parse_formula(text, available)
    matrices = [c.name for c in spec.data if is_matrix(c) and given[c.name] is None]
    vectors = [c.name for c in spec.data if not is_matrix(c) and given[c.name] is None]
    vectors.sort(key=lambda name: name not in responses(spec))
    if not matrices:
        example = ", ".join(f'{column.name}="..."' for column in spec.data)
        raise DataError(
            f"{spec.name} has no matrix of covariates for a formula to fill. "
            f"Name its columns instead: fit({example}, data=frame)."
        )
    if len(terms.left) > len(vectors) or (vectors and not terms.left):
        raise DataError(
            f"{spec.name} takes {' + '.join(vectors) or 'nothing'} to the left of ~, "
            f"but the formula has {' + '.join(map(str, terms.left)) or 'nothing'}."
        )
    used = {*terms.left_columns, *terms.right_columns}
    return {
        "text": text,
        "available": [name for name in available if name in used],
        "matrix": matrices[0],
        "responses": vectors[: len(terms.left)],
        "intercept": "1" in map(str, terms.right),
    }


def columns_needed(record: Mapping[str, Any], wanted: Sequence[str]) -> list[str]:
    """The columns of a frame from which `new_rows` makes those arguments."""
    from derive.adapters.terms import parse_formula

    terms = parse_formula(record["text"], record["available"])
    left = terms.left_columns if set(wanted) & set(record["responses"]) else []
    named = [name for argument in wanted for name in record["named"].get(argument, ())]
    return list(dict.fromkeys(terms.right_columns + left + named))


def new_rows(record: Record, frame: Any, wanted: Sequence[str]) -> dict[str, Any]:
    """The arguments in `wanted`, coded as they were for the fit."""
    made = _evaluated(dict(record), frame, wanted, drop=False)
    return {
        a: made[a] if a in made else named_columns(frame, record["named"][a], a) for a in wanted
    }


def _evaluated(record: Record, frame: Any, wanted: Sequence[str], drop: bool) -> dict[str, Headed]:
    """The first call notes in `record` what it learnt from the rows, such as their categories."""
    from derive.adapters.terms import formulaic, parse_formula

    terms = parse_formula(record["text"], record["available"])
    left = {a: t for a, t in zip(record["responses"], terms.left, strict=True) if a in wanted}
    names = list(dict.fromkeys(terms.right_columns + terms.left_columns * bool(left)))
    table = to_pandas(frame, column_keys(frame, names, "The formula"))
    complete = _complete_rows(table, drop)
    table = table[complete].apply(_plain) if names else table
    if "state" in record:
        _check_like_fitted(record, table)
    made = {}
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
            made[record["matrix"]] = _design(record, terms.right, table)
            for argument, term in left.items():
                made[argument] = _response(term, table)
    except DataError:
        raise
    except Exception as error:  # a term is the user's expression, and can fail in any way
        raise DataError(f"The formula {record['text']!r} fails on these rows: {error}") from error
    return {a: Headed(_spread(array, complete), header) for a, (array, header) in made.items()}


def _complete_rows(table: Any, drop: bool) -> Array:
    """Settled here, because formulaic would code a missing category as the reference one."""
    missing = table.isna().to_numpy(bool)
    if missing.any() and (not drop or missing.any(axis=1).all()):
        row, at = np.argwhere(missing)[0]
        raise DataError(
            f'Column "{table.columns[at]}" has a missing value in row {row}. '
            'Remove the row, or fit with missing="drop".'
        )
    return ~missing.any(axis=1)


def _plain(column: Any) -> Any:
    """In one of the few types that formulaic knows."""
    if column.dtype == "category":
        return column.cat.remove_unused_categories()
    values = np.array(column.tolist()) if column.dtype.kind == "O" else column.to_numpy()
    kind = {"b": bool, "i": np.int64, "u": np.int64, "f": float}.get(values.dtype.kind)
    if kind is None and len(column) and type(column.iloc[0]).__name__ == "Decimal":
        kind = float
    if values.dtype.kind in "mM":
        raise DataError(f'Column "{column.name}" holds times. Turn them into numbers or text.')
    return column.astype(kind or object)


def _is_text(column: Any) -> bool:
    return column.dtype.kind not in "biuf"


def _coded_column(factor: str) -> str:
    """Such as `site` for `C(site, contr.sum)`, and for `site` itself."""
    found = re.fullmatch(r"C\((?:`([^`]+)`|(\w+))(?:,.*)?\)", factor)
    return found[1] or found[2] if found else factor


def _check_like_fitted(record: Record, table: Any) -> None:
    for name, column in table.items():
        if name not in record["categorical"] and _is_text(column) and len(column):
            raise DataError(f'Column "{name}" held numbers in the fit, but now {column.iloc[0]!r}.')
        for factor, levels in record["levels"].items():
            if _coded_column(factor) == name and (unseen := ~column.isin(levels).to_numpy()).any():
                row, reason = int(unseen.argmax()), f"which the fit never saw; it had {levels[:12]}"
                message = f'Column "{name}" has {column.tolist()[row]!r} in row {row}, {reason}.'
                raise located(DataError(message), Cell(name, row, 0, reason))


def _design(record: Record, right: Any, table: Any) -> Headed:
    from derive.adapters.terms import formulaic

    categorical = formulaic.parser.types.Factor.Kind.CATEGORICAL
    levels = record.get("levels", {})
    # Powers of whole numbers would overflow without a word. As categories they read better whole.
    coded = {_coded_column(f.expr) for term in right for f in term.factors if f.expr[:2] == "C("}
    whole = [name for name, kind in table.dtypes.items() if kind == np.int64 and name not in coded]
    table = table.astype(dict.fromkeys(whole, float))
    matrix = formulaic.ModelSpec(
        formula=right,
        na_action="ignore",
        output="numpy",
        transform_state=_from_json(record.get("state", {"pairs": []})),
        encoder_state={name: (categorical, {"categories": v}) for name, v in levels.items()},
    ).get_model_matrix(table, context={})
    learnt, skip = matrix.model_spec, int(record["intercept"])
    header = list(learnt.column_names)[skip:]
    if record.setdefault("header", header) != header:
        raise DataError(
            f"These rows give the columns {header}, but the fit had {record['header']}."
        )
    states = {n: state for n, (kind, state) in learnt.encoder_state.items() if kind == categorical}
    record["levels"] = {name: _to_json(list(state["categories"])) for name, state in states.items()}
    record["state"] = _to_json(learnt.transform_state)
    record["categorical"] = [name for name, column in table.items() if _is_text(column)]
    return Headed(np.asarray(matrix, float)[:, skip:], header)


def _response(term: Any, table: Any) -> Headed:
    from derive.adapters.terms import formulaic

    name = ":".join(factor.expr for factor in term.factors)
    if (label := _coded_column(name)) in table:
        return Headed(np.asarray(table[label]), [label])
    spec = formulaic.ModelSpec(formula=[term], na_action="ignore", output="numpy")
    matrix = spec.get_model_matrix(table, context={})
    if matrix.shape[1] != 1:
        raise DataError(
            f"{name}, to the left of ~, gives {matrix.shape[1]} columns instead of one."
        )
    return Headed(np.asarray(matrix, float)[:, 0], [name])


def _spread(values: Array, complete: Array) -> Array:
    """With NaN in the other rows, so that the estimator counts them and keeps the rows' numbers."""
    if complete.all():
        return values
    full = np.full((len(complete), *values.shape[1:]), np.nan, np.result_type(values, float))
    full[complete] = values
    return full


def _to_json(value: Any) -> Any:
    if isinstance(value, Mapping):  # whose keys need not be text
        return {"pairs": _to_json(list(value.items()))}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return list(map(_to_json, value))
    return value.item() if isinstance(value, np.generic) else value


def _from_json(value: Any) -> Any:
    if isinstance(value, dict):
        return dict(_from_json(value["pairs"])) if "pairs" in value else np.array(value["array"])
    return list(map(_from_json, value)) if isinstance(value, list) else value
