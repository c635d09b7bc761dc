"""Operators whose kernel is a Python function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core
from ._errors import Error

_ONE, _OPTIONAL, _VARIADIC = range(3)


class Type(NamedTuple):
    """What is known of a tensor. A size is a number, a name, or None if it is unknown."""

    dtype: Any
    shape: tuple[int | str | None, ...] | None


class Operator:
    """What `@operator` makes of a function. Calling it calls that function."""

    def __init__(
        self,
        name: str,
        kernel: Callable[..., Any],
        types: Callable[..., Any] | None,
        outputs: int,
        pointwise: bool,
        gradient: str,
    ) -> None:
        import inspect
        import textwrap

        functools.update_wrapper(self, kernel)
        self.name, self.kernel, self.types = name, kernel, types
        self.outputs, self.pointwise, self.gradient = outputs, pointwise, textwrap.dedent(gradient)
        self._operands: list[tuple[str, int]] = []
        self._attributes: list[tuple[str, Any, bool]] = []
        for each in inspect.signature(kernel).parameters.values():
            is_required = each.default is each.empty
            if each.kind is each.KEYWORD_ONLY:
                self._attributes.append(
                    (each.name, None if is_required else each.default, is_required)
                )
            elif each.kind is each.VAR_POSITIONAL:
                self._operands.append((each.name, _VARIADIC))
            elif each.kind is not each.VAR_KEYWORD and (is_required or each.default is None):
                self._operands.append((each.name, _ONE if is_required else _OPTIONAL))
            else:
                raise Error(f"{name}: put a * before '{each}' to make it an attribute")
        if "::" not in name:
            raise Error(f"give the operator a domain, as in acme::{name}")
        if types is None and (
            outputs != 1 or not self._operands or self._operands[0][1] == _OPTIONAL
        ):
            raise Error(
                f"{name} needs `types`, as it has no one result that is like a first operand"
            )
        self._definition = _core.Definition(self)

    def __call__(self, *operands: Any, **attributes: Any) -> Any:
        return self.kernel(*operands, **attributes)

    def __repr__(self) -> str:
        return f"<Operator {self.name}>"

    def _each_result(self, returned: Any, what: str) -> list[Any]:
        if self.outputs == 1:
            return [returned]
        if not isinstance(returned, tuple | list) or len(returned) != self.outputs:
            raise Error(f"the {what} of {self.name} must return a tuple of {self.outputs}")
        return list(returned)

    def _types(self, operands: list[Any], attributes: dict[str, Any]) -> list[Type]:
        assert self.types is not None
        returned = self.types(*(each and Type(*each) for each in operands), **attributes)
        return [Type(*each) for each in self._each_result(returned, "`types`")]

    def _run(self, operands: list[Any], attributes: dict[str, Any], dtypes: list[Any]) -> list[Any]:
        from ._arrays import as_result

        results = self._each_result(self.kernel(*operands, **attributes), "kernel")
        return [as_result(each, dtype) for each, dtype in zip(results, dtypes, strict=False)]


def operator(
    name: str,
    *,
    types: Callable[..., Any] | None = None,
    outputs: int = 1,
    pointwise: bool = False,
    gradient: str = "",
) -> Callable[[Callable[..., Any]], Operator]:
    """Makes an operator, such as "acme::Cube", of a function on NumPy arrays. Give it as a rule.

    The function's positional parameters are the operands, and are optional if their default is
    None. Its keyword-only parameters are the attributes.

    `types` has the same parameters, gets a `Type` for each operand, and returns that of the result,
    or a tuple if there are several `outputs`. Without it the result is like the first operand or,
    with `pointwise`, has the shape that all operands broadcast to. `gradient` holds `grad`
    statements in the rule language.
    """
    if not isinstance(name, str):
        raise TypeError('an operator needs its name, as in @nom.operator("acme::Cube")')
    return lambda kernel: Operator(name, kernel, types, outputs, pointwise, gradient)
