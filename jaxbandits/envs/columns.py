"""From tables as users have them to numbers."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxbandits.core import Settings, field, static_field

if TYPE_CHECKING:
    import pandas as pd

MAX_CATEGORIES = 1000


class Features(Settings):
    """A table as agents see it.

    Numbers become z-scores, and columns of two values become 0 and 1. Other text and categories
    become one column for each value. An empty cell is 0, and is marked in a column of its own.
    Constant columns are dropped, and one of ones is appended, as an intercept for linear agents.

    Attributes:
        values: Shape [rows, columns].
        columns: What each column is.
    """

    values: Any = field()
    columns: tuple[str, ...] = static_field()


class Labels(Settings):
    """Labels as class numbers.

    Attributes:
        codes: Each row's class.
        classes: Each class's label, as text, in sorted order.
    """

    codes: Any = field()
    classes: tuple[str, ...] = static_field()


def _tidy(name: str, column: "pd.Series") -> "pd.Series":
    """Return a column as floats or as text, with NaN for its empty cells."""
    import pandas as pd

    if column.dtype.kind in "mMc":
        raise TypeError(f"{name} has dtype {column.dtype}; convert it to real numbers, or drop it")
    if column.dtype.kind in "biuf":
        numbers = pd.Series(column.to_numpy(float, na_value=np.nan))
    else:
        cells = column.astype(object).reset_index(drop=True)
        text = cells.map(lambda cell: str(cell).strip(), na_action="ignore").astype(object)
        text = text.mask(text == "")
        if isinstance(column.dtype, pd.CategoricalDtype):
            return text
        numbers = pd.to_numeric(text, errors="coerce").astype(float)
        if (words := numbers.isna() & text.notna()).any():
            _check_text(name, text, words)
            return text
    if (infinite := np.isinf(numbers)).any():
        row = infinite.argmax()
        raise ValueError(f"{name} is {numbers[row]} in row {row}; replace it, or leave it empty")
    return numbers


def _check_text(name: str, text: "pd.Series", words: "pd.Series") -> None:
    """Refuse text that may be numbers with a stray word, or one word in two spellings."""
    fix = "or, if they are all distinct values, convert it with .astype('category')"
    if text[~words].nunique() > max(text[words].nunique(), 10):
        row = words.argmax()
        raise ValueError(
            f"{name} is mostly numbers, but row {row} is {text[row]!r}; correct it, read it as "
            f"empty with na_values=, {fix}"
        )
    spellings = text.dropna().drop_duplicates()
    if (again := spellings.str.casefold().duplicated(keep=False)).any():
        one, other = sorted(spellings[again], key=str.casefold)[:2]
        raise ValueError(f"{name} has both {one!r} and {other!r}; spell them alike, {fix}")


def _categories(column: "pd.Series") -> tuple[np.ndarray, list[str]]:
    """Return each row's number among the sorted values, with -1 for empty, and their names."""
    import pandas as pd

    codes, values = pd.factorize(column, sort=True)
    numbers = pd.to_numeric(values, errors="coerce")
    if len(values) and numbers.notna().all():  # so that "10" follows "9"
        order = np.argsort(numbers.to_numpy(), kind="stable")
        codes, values = np.where(codes < 0, -1, order.argsort()[codes]), values[order]
    return codes, [f"{value:.15g}" if isinstance(value, float) else value for value in values]


def _encode(name: str, title: str, column: "pd.Series") -> list[tuple[str, np.ndarray]]:
    """Return the named columns that stand for one of the user's."""
    column = _tidy(name, column)
    empty, distinct = column.isna().to_numpy(), column.nunique()
    marks = [(f"{title} is empty", empty)] if empty.any() and distinct else []
    if column.dtype == float and distinct > 2:
        values = column.to_numpy()
        return [(title, np.nan_to_num((values - np.nanmean(values)) / np.nanstd(values))), *marks]
    if distinct > MAX_CATEGORIES:
        raise ValueError(
            f"{name} has {distinct:,} different values, over the limit of {MAX_CATEGORIES:,}; if "
            "it identifies rows, drop it, and otherwise group its rare values"
        )
    codes, names = _categories(column)
    shown = list(enumerate(names))[distinct <= 2 :]
    return [(f"{title}={value}", codes == code) for code, value in shown] + marks


def read_features(name: str, value: Any) -> Features:
    """Accept a DataFrame, a Series or an array, with a row for each round."""
    import pandas as pd

    if isinstance(value, Features):
        return value
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass features.toarray()")
    if isinstance(value, str) or np.ndim(value) == 0:
        raise TypeError(f"{name}={value!r:.80} is not a table; read a file with pandas first")
    if not isinstance(value, pd.DataFrame | pd.Series | list | tuple):
        value = (
            np.ma.filled(value.astype(float), np.nan) if np.ma.isMA(value) else np.asarray(value)
        )
        value = value.reshape(len(value), -1) if value.ndim > 2 else value
    if (table := pd.DataFrame(value)).empty:
        raise ValueError(f"{name} has shape {table.shape}; pass at least one row and one column")
    encoded = [
        part
        for title, column in table.items()
        for part in _encode(f"{name}[{title!r}]", str(title), column)
    ]
    titles, columns = zip(*encoded, ("intercept", np.ones(len(table))), strict=True)
    return Features(np.stack(columns, axis=1, dtype=np.float32), titles)


def read_labels(name: str, value: Any) -> Labels:
    """Accept a label for each row: numbers, text, booleans or categories."""
    import pandas as pd

    if isinstance(value, Labels):
        return value
    if np.ndim(value) == 0 or np.shape(value)[1:] not in ((), (1,)):
        raise ValueError(f"{name} has shape {np.shape(value)}; pass one label for each row")
    is_table = isinstance(value, pd.DataFrame | pd.Series | pd.Categorical | list | tuple)
    labels = _tidy(name, pd.DataFrame(value if is_table else np.asarray(value)).iloc[:, 0])
    if (empty := labels.isna()).any():
        raise ValueError(f"{name}[{empty.argmax()}] is empty; label that row or drop it")
    codes, classes = _categories(labels)
    if len(classes) < 2:
        raise ValueError(f"{name} holds only {classes}; pass at least two classes")
    is_measure = labels.dtype == float and (labels % 1).any() and len(classes) > 20
    if is_measure or len(classes) > MAX_CATEGORIES:
        raise ValueError(
            f"{name} has {len(classes):,} different values, so they are hardly classes; group "
            "them, as with pandas.qcut"
        )
    return Labels(codes.astype(np.int32), tuple(classes))


def check_aligned(owner: str, **tables: Any) -> None:
    """Refuse pandas objects with the same rows in different orders, since rows pair by position."""
    import pandas as pd

    named = [(n, t.index) for n, t in tables.items() if isinstance(t, pd.DataFrame | pd.Series)]
    for (one, first), (other, second) in itertools.pairwise(named):
        same_rows = len(first) == len(second) and first.isin(second).all()
        if same_rows and not first.equals(second):
            raise ValueError(
                f"{owner}: {one} and {other} have their indexes in different orders; pass "
                f"{other}.loc[{one}.index], or {other}.to_numpy() to pair them by position"
            )
