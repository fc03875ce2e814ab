"""What `inspect` prints of a table."""

from collections.abc import Sequence

import numpy as np

from madgan_jax.data.dataset import Dataset
from madgan_jax.data.schema import Field
from madgan_jax.kinds.tables.rules import Rules


def describe(
    dataset: Dataset, names: Sequence[str], schema: Sequence[Field], rules: Rules
) -> list[str]:
    width = max(len("column"), *map(len, names)) + 2
    lines = [f"{len(dataset)} rows, {len(names)} columns"]
    lines.append(f"{'column':{width}}{'type':12}{'missing':>8}  values")
    for i, (name, field) in enumerate(zip(names, schema, strict=True)):
        column = dataset.examples[:, i]
        marked = [code for code, label in enumerate(field.labels or ()) if label in ("?", "NA")]
        missing = (np.isnan(column) | np.isin(column, marked)).mean()
        share = f"{missing:.2%}" if missing else ""
        lines.append(f"{name:{width}}{field.type:12}{share:>8}  {_values(column, field)}")
    stated = [f"{names[rule.source]} fixes {names[rule.target]}" for rule in rules.fixes]
    stated += [f"{names[a]} never exceeds {names[b]}" for a, b in rules.orders]
    return lines + [f"rule: {rule}" for rule in stated]


def _values(column: np.ndarray, field: Field) -> str:
    present = column[~np.isnan(column)]
    if field.is_replaced:
        return "never copied: samples get fresh values"
    if not len(present):
        return "none"
    if field.is_discrete:
        labels = field.labels or [f"{value:g}" for value in np.unique(present)]
        shown = ", ".join(" ".join(label.split())[:24] for label in labels[:4])
        return f"{len(labels)}: {shown}{', ...' * (len(labels) > 4)}"
    if field.type == "datetime":
        seconds = (np.array([present.min(), present.max()]) * field.unit).astype(np.int64)
        ends = seconds.astype("m8[s]" if field.dtype.startswith("timedelta") else "M8[s]")
        part = np.s_[11:] if field.dtype == "time" else np.s_[: 10 if field.unit == 86_400 else 19]
        return " to ".join(str(end)[part] for end in ends)
    moments = f"mean {present.mean():.6g}, deviation {present.std():.6g}"
    return f"{present.min():.6g} to {present.max():.6g}, {moments}"
