"""What the commands say of their work."""

from __future__ import annotations

import math
from typing import Any

from ._errors import in_python_terms


class Report:
    """Prints as the command line's report does. Each key of its `--json` is an attribute."""

    facts: dict[str, Any]
    """All those keys."""
    fired: dict[str, int]
    """How often each rule or pass changed the model."""

    def __init__(self, said: tuple[str, str] = ("", "{}")) -> None:
        import json

        self._text = in_python_terms(said[0].strip("\n"))
        self.facts = json.loads(said[1])
        self.fired = self.facts.get("fired", {})

    def __getattr__(self, name: str) -> Any:
        facts = vars(self).get("facts", {})
        if name not in facts:
            raise AttributeError(
                f"the report has no '{name}', but: {', '.join(facts) or 'nothing'}"
            )
        return facts[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.facts]

    def __repr__(self) -> str:
        return self._text


class CheckReport(Report):
    """It is true if there were statements, and all were tested and passed."""

    passed: list[str]
    """The statements that were tested or proved, and found right."""
    proved: list[str]
    failed: list[str]
    untested: list[str]
    details: dict[str, str]
    """For each statement: what was tried, a counter-example, or why there was no test."""

    def __bool__(self) -> bool:
        return bool(self.passed) and not self.failed and not self.untested


class Comparison(Report):
    """It is true if the two models agree."""

    errors: dict[str, float]
    """The relative error of each output. It is infinite for another shape, or a stray NaN."""
    first: str | None
    """The first value that differs while its operands agree."""

    def __init__(self, said: tuple[str, str]) -> None:
        super().__init__(said)
        errors = self.facts["errors"]
        self.errors = {name: math.inf if each is None else each for name, each in errors.items()}
        self.first = self.facts.get("first")

    def __bool__(self) -> bool:
        return self.first is None
