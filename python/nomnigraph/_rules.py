"""Rules whose result, and perhaps whose guard, is a Python function."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from . import _core
from ._building import Ops
from ._errors import Error, Refusal

Function: TypeAlias = Callable[..., Any]
Guards: TypeAlias = str | Function | Sequence[str | Function]


def name_of(function: Function) -> str:
    return str(getattr(function, "__name__", type(function).__name__)).strip("<>")


class Rule:
    """What `@rule` makes of a function."""

    def __init__(
        self, pattern: str, function: Function, when: Guards, approx: bool, name: str
    ) -> None:
        self.__name__, self.__doc__ = name, function.__doc__
        self.pattern, self.function, self.approx, self.name = pattern, function, approx, name
        self.when = [when] if isinstance(when, str) or callable(when) else list(when)

    def __repr__(self) -> str:
        guards = [each if isinstance(each, str) else f"<{name_of(each)}>" for each in self.when]
        head = f"{'approx ' if self.approx else ''}rule {self.name}: {self.pattern} => <Python>"
        return f"{head} if {' and '.join(guards)}" if guards else head


def rule(
    pattern: str, *, when: Guards = (), approx: bool = False, name: str | None = None
) -> Callable[[Function], Rule]:
    """Makes a rule of a function, which is called for each match of `pattern`.

    The function gets an `Ops` to build with, and then those of the pattern's names that it has
    parameters for. It returns the new value, a tuple for several roots, or None to decline.

    `when` is a guard in the rule language, a function of the pattern's names, or a list of those.
    `approx` says that the result agrees with what it replaces only to rounding.
    """
    if not isinstance(pattern, str):
        raise TypeError('a rule needs its pattern, as in @nom.rule("Neg(Neg(x))")')
    return lambda function: Rule(pattern, function, when, approx, name or name_of(function))


class BoundRule:
    """A rule in one rule set. The extension reads its fields, and calls `holds` and `build`."""

    def __init__(self, rule: Rule) -> None:
        import textwrap

        self._function = rule.function
        self._guards = [each for each in rule.when if not isinstance(each, str)]
        code = getattr(rule.function, "__code__", None)
        self.place = (
            f"{os.path.basename(code.co_filename)}:{code.co_firstlineno}" if code else "Python"
        )
        self.name, self.source, self.approx = rule.name, repr(rule), rule.approx
        self.pattern = textwrap.dedent(rule.pattern).strip()
        self.condition = " and ".join(f"({each})" for each in rule.when if isinstance(each, str))
        self.guard_name = " and ".join(f"the guard {name_of(each)}" for each in self._guards)
        self.offers, self.refusal = 0, ""

    def connect(self, names: list[str]) -> None:
        """Finds, for each parameter of the functions, its place among the pattern's names."""
        # A name with a # in it was made up for a `pattern` statement.
        places = {name.lstrip("$"): at for at, name in enumerate(names) if "#" not in name}
        self._places = self._wanted(self._function, places, skipped=1)
        self._guard_places = [self._wanted(each, places, skipped=0) for each in self._guards]

    def _wanted(self, function: Function, places: dict[str, int], skipped: int) -> dict[str, int]:
        import inspect

        parameters = list(inspect.signature(function).parameters.values())
        if skipped and (not parameters or parameters[0].name in places):
            raise Error(f"{self.place}: the first parameter of the rule '{self.name}' must be `op`")
        wanted: dict[str, Any] = {}
        for each in parameters[skipped:]:
            if each.kind is each.VAR_KEYWORD:
                wanted |= places
            elif each.name in places:
                wanted[each.name] = places[each.name]
            elif each.default is each.empty:
                raise Error(
                    f"{self.place}: {name_of(function)} takes '{each.name}', but the pattern of the"
                    f" rule '{self.name}' names only: {', '.join(places) or 'nothing'}"
                )
        return wanted

    def holds(self, bound: list[Any]) -> bool:
        return all(
            guard(**{name: bound[at] for name, at in places.items()})
            for guard, places in zip(self._guards, self._guard_places, strict=True)
        )

    def build(self, graph: _core.Graph, bound: list[Any]) -> Any:
        try:
            result = self._function(
                Ops(graph), **{name: bound[at] for name, at in self._places.items()}
            )
        except Refusal as refusal:
            self.offers += 1
            self.refusal = str(refusal)
            raise
        self.offers += result is not None
        return result
