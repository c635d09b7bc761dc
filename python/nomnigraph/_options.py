"""Turning what users pass into what the extension takes."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from . import _core
from ._errors import Error
from ._operators import Operator
from ._reports import Report
from ._rules import BoundRule, Rule

PathLike: TypeAlias = str | os.PathLike[str]
Statements: TypeAlias = str | os.PathLike[str] | Rule | Operator
Rules: TypeAlias = Statements | Iterable["Rules"]
Names: TypeAlias = str | Iterable[str]
Data: TypeAlias = Mapping[str, Any]


def names(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def file_name(path: PathLike) -> str:
    name = os.fsdecode(path)
    if "\0" in name:
        raise ValueError(f"the path {name!r} has a null character")
    return name


def _flattened(rules: Rules) -> Iterator[Statements]:
    if isinstance(rules, str | os.PathLike | Rule | Operator):
        yield rules
    elif isinstance(rules, Iterable) and not isinstance(rules, bytes):
        for each in rules:
            yield from _flattened(each)
    else:
        hint = "; decorate it with @nom.rule, or give it as a pass" if callable(rules) else ""
        raise TypeError(f"{rules!r} is no rule text, Path, rule or operator{hint}")


class RuleSet:
    """The statements of one call, in the order of their priority."""

    def __init__(self, rules: Rules, beside: RuleSet | None = None) -> None:
        """They may use the operators of `beside`."""
        self.core: _core.RuleSet = beside.core.operators_alone() if beside else _core.RuleSet()
        self._bound: list[BoundRule] = []
        given = list(_flattened(rules))
        # As in a file, a rule may stand before the operator that it makes.
        for each in sorted(given, key=lambda each: not isinstance(each, Operator)):
            self.add(each)

    def add(self, each: Statements) -> None:
        if isinstance(each, Operator):
            self.core = self.core.with_operator(each._definition)
        elif isinstance(each, Rule):
            self._bound.append(bound := BoundRule(each))
            self.core, bound_names = self.core.with_rule(bound)
            bound.connect(bound_names)
        elif isinstance(each, os.PathLike) or (each.endswith(".rules") and "\n" not in each):
            with open(each, "rb") as file:
                self.core = self.core.with_text(file.read(), os.fspath(each))
        else:
            import textwrap

            self.core = self.core.with_text(textwrap.dedent(each).encode(), "<rules>")

    def warn_of_refusals(self, report: Report) -> None:
        """A rule whose every result is refused is almost always a mistake."""
        for rule in self._bound:
            if rule.offers > 0 and report.fired.get(rule.name, 0) == 0:
                why = rule.refusal or "nom.explain says why"
                warnings.warn(
                    f"the rule '{rule.name}' matched, but each of its results was refused: {why}",
                    stacklevel=3,
                )


def watching(
    verify: bool,
    data: Data | None,
    allow_unchecked: bool = False,
    trace: PathLike | None = None,
    trace_steps: int = 5,
) -> dict[str, Any]:
    if allow_unchecked and not verify:
        raise Error("allow_unchecked=True goes with verify=True")
    return {
        "verify": verify,
        "data": data,
        "allow_unchecked": allow_unchecked,
        "trace": "" if trace is None else file_name(trace),
        "trace_steps": trace_steps,
    }
