"""Checks of arguments that the compiled part would refuse in its own words."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING

import numpy as np

from ._errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def whole(name: str, value: int) -> int:
    """A count, a channel or a rate. What is too large for its purpose is refused later."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} is {value!r}; give a whole number") from None
    if not 0 <= number < 2**32:
        raise InputError(f"{name} is {number}, which is out of range")
    return number


def real_array(name: str, values: ArrayLike, expected: str) -> NDArray[np.float32]:
    """Numbers in any shape. `expected` completes the sentence "give …"."""
    array = np.asarray(values)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name} holds values of the type {array.dtype}; give {expected}")
    return array.astype(np.float32)
