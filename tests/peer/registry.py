# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The list of cases."""

import dataclasses
import enum
import functools
import itertools
from collections.abc import Callable


@dataclasses.dataclass
class Case:
    name: str
    group: str
    run: Callable
    soak: bool


CASES = {}


def _label(value):
    return value.name.lower() if isinstance(value, enum.Enum) else str(value).lower()


def case(soak=False, **choices):
    """Registers a function of the rig as one case for each combination of `choices`."""

    def register(function):
        group = function.__module__.rpartition(".")[2]
        for values in itertools.product(*choices.values()):
            name = "-".join([f"{group}.{function.__name__}", *map(_label, values)])
            assert name not in CASES, f"two cases are named {name}"
            arguments = dict(zip(choices, values, strict=True))
            CASES[name] = Case(name, group, functools.partial(function, **arguments), soak)
        return function

    return register
