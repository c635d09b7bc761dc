"""The package's exceptions, and the wording of the library's messages."""

from __future__ import annotations

import re
from typing import Any, Self

_SWITCHES = "allow-unchecked|exact|feed-weights|float16|fused|prove|verify|weights|whole"
_SETTINGS = (
    "around|collapse|data|diff|explain|match|of|open|opset|skip|target|time-limit|top|view|wrt"
)
_FLAG = re.compile(
    rf"(?<![\w-])--(?:({_SWITCHES})|opset (\d+)|explain (\w+)|({_SETTINGS}))(?![\w-])"
)


def in_python_terms(text: str) -> str:
    """Spells the flags that a message names as the keywords that stand for them."""

    def keyword(found: re.Match[str]) -> str:
        switch, opset, rule, setting = found.groups()
        if switch:
            return switch.replace("-", "_") + "=True"
        if setting:
            return f"`{setting.replace('-', '_')}`"
        return f"opset={opset}" if opset else f'explain="{rule}"'

    text = text.replace("--data DIR", "--data").replace("--json lists", "The report's facts list")
    return _FLAG.sub(keyword, text)


class Error(Exception):
    """Whatever nomnigraph refuses. The message names the cause and the place."""

    __module__ = "nomnigraph"

    @classmethod
    def _from_library(cls, message: str, detail: Any) -> Self:
        error = cls(in_python_terms(message))
        error._keep(detail)
        return error

    def _keep(self, detail: Any) -> None:
        pass


class Refusal(Error):
    """A change would leave the model wrong. If it leaves a rule's function, the rule declines."""

    __module__ = "nomnigraph"
    _cause = 0

    def _keep(self, detail: Any) -> None:
        self._cause = detail


class RulesAtFault(Error):
    """Some rules change a model's results, or never come to rest."""

    __module__ = "nomnigraph"
    names: list[str]
    """The rules that are to blame."""

    def _keep(self, detail: Any) -> None:
        self.names = detail


class Unwinding(BaseException):
    """The library ends a pass that it has run again to test a step. Let it pass."""
