"""Another table, in the columns and codes of the one that a run was trained on."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from madgan_jax.data import store
from madgan_jax.data.dataset import Dataset
from madgan_jax.data.schema import Field
from madgan_jax.errors import MadganError


def conformed(
    dataset: Dataset, name: str, columns: tuple[str, ...] | None, schema: Sequence[Field]
) -> Dataset:
    """Columns are matched by name if both tables have a header, and else by position.

    A category that the run does not know gets a code past its own.
    """
    order = list(range(dataset.shape[0]))
    if columns and dataset.columns and columns != dataset.columns:
        if missing := [column for column in columns if column not in dataset.columns]:
            raise MadganError(f"{name} has no column {missing[0]!r}, which the run needs")
        order = [dataset.columns.index(column) for column in columns]
    elif not dataset.schema or len(order) != len(schema):
        return dataset
    rows = dataset.examples[:, order]
    for cells, i, own in zip(rows.T, order, schema, strict=True):
        given, is_present = dataset.schema[i] if dataset.schema else own, ~np.isnan(cells)
        if own.labels and own.labels != given.labels:
            values, places = np.unique(cells[is_present], return_inverse=True)
            codes = {label.lower(): code for code, label in enumerate(own.labels)}
            codes |= {label: code for code, label in enumerate(own.labels)}
            found = [codes.get(_label(v, given), len(own.labels) + j) for j, v in enumerate(values)]
            cells[is_present] = np.array(found, float)[places]
        elif given.labels and not own.labels:
            words = [label.lower() for label in given.labels]
            if not {*words} <= {"false", "true"}:
                raise MadganError(f"{name} has words in column {i + 1}, where the run had numbers")
            cells[is_present] = np.equal(words, "true")[cells[is_present].astype(int)]
        cells *= given.unit / own.unit
    decoded = store.Decoded([rows], dataset.kind, columns or dataset.columns, dataset.labels)
    return dataclasses.replace(store.in_memory(decoded), source=dataset.source)


def _label(value: float, field: Field) -> str:
    if field.labels:
        return field.labels[int(value)]
    return str(bool(value)).lower() if field.dtype == "bool" else f"{value:.15g}"
