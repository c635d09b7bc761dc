"""Adding operators: in a rule, in a pass, and to a new model."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._core import Node, Value
from ._operators import Operator

if TYPE_CHECKING:
    from ._model import Model
    from ._options import Rules


class Ops:
    """Adds operators: `op.Softmax(x, axis=-1)`, or `op["acme::Swish"](x)`.

    An operand is a value, an array, None to leave it out, or a number or list, which takes the
    element type that the operator needs. `_outputs=2` asks for a list of two results. The blocks of
    If and Loop are functions that get an `Ops` and the block's inputs, and return its outputs.
    """

    __slots__ = ("_graph",)

    def __init__(self, graph: _core.Graph) -> None:
        self._graph = graph

    def __getitem__(self, operator: str | Operator) -> Callable[..., Any]:
        name = operator.name if isinstance(operator, Operator) else operator

        def add(*operands: Any, _outputs: int = 1, **attributes: Any) -> Any:
            return _core.add_operator(self._graph, name, operands, attributes, _outputs)

        return add

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name[:1].isupper():
            raise AttributeError(
                f"{type(self).__name__} has no '{name}'; operators start with a capital"
            )
        return self[name]

    def constant(self, array: Any, name: str = "") -> Value:
        """Adds a copy of an array as a constant."""
        return _core.add_constant(self._graph, array, name)

    @property
    def opset(self) -> int:
        """The version of ONNX's operators that the model is written in."""
        return self._graph.opset


class Builder(Ops):
    """Builds a model from nothing. It belongs to the thread that made it."""

    __slots__ = ()

    def __init__(self, opset: int = _core.DEFAULT_OPSET, rules: Rules = ()) -> None:
        """It can add the operators that `rules` define."""
        from ._options import RuleSet

        super().__init__(_core.start_building(opset, RuleSet(rules).core))

    def input(self, name: str, dtype: Any, shape: Sequence[int | str | None] | None) -> Value:
        """Adds an input. A size is a number, a name such as "batch", or None."""
        return _core.add_input(self._graph, name, dtype, shape)

    def output(self, value: Value, name: str) -> Value:
        """Adds an output."""
        return _core.add_output(self._graph, value, name)

    def build(self) -> Model:
        """The model as it stands."""
        from ._model import Model

        return Model(_core.finish_building(self._graph))


class Rewriter(_core.Graph):
    """What a pass is given. Each change is one step, which is made whole or not at all."""

    def replace(self, old: Value | Node, new: Any) -> bool:
        """Has all users of a value, or of a node's results, use `new`, and erases what is dead.

        `new` is a value, an array, a tuple of those, or a function that gets an `Ops` and returns
        one of these or None. Returns whether anything changed. Raises a Refusal if the step would
        change a type, make a cycle, or need a newer opset.
        """
        return _core.replace(self, old, new)

    def erase(self, node: Node) -> None:
        """Erases a node whose results nothing uses."""
        _core.erase(self, node)

    def add_input(self, name: str, dtype: Any, shape: Sequence[int | str | None] | None) -> Value:
        """Adds the last input."""
        return _core.add_input(self, name, dtype, shape)

    def drop_input(self, value: Value) -> None:
        """Makes an input with a default a constant. Any other must be unused."""
        _core.drop_input(self, value)

    def add_output(self, value: Value, name: str) -> Value:
        """Adds the last output."""
        return _core.add_output(self, value, name)

    def drop_output(self, value: Value) -> None:
        """Drops an output, and erases what only that needed."""
        _core.drop_output(self, self.outputs.index(value))

    def rename(self, value: Value, name: str) -> None:
        """Renames an input, an output or any other value."""
        _core.rename(self, value, name)
