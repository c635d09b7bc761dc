"""Models, and how they are read and written."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

from . import _core
from ._errors import Error
from ._options import PathLike, Rules, RuleSet, file_name
from ._reports import Report

if TYPE_CHECKING:
    import onnx


class Model(_core.Graph):
    """A model, from `load` or a `Builder`. It never changes, so any thread may use it."""

    report: Report
    """What the function that made it has to say."""

    def __init__(self, graph: _core.Graph, report: Report | None = None) -> None:
        super().__init__(graph)
        self.report = Report() if report is None else report

    def save(self, path: PathLike) -> None:
        """Writes `.onnx` or `.ir`, whole or not at all.

        Weights go to PATH.data if they were in such a file before, or exceed 2 GB.
        """
        path = file_name(path)
        data = _core.save(self, path)
        if data and data != f"{path}.data":
            warnings.warn(
                f"the weights are in {data}, as another model may need {path}.data", stacklevel=2
            )

    def to_bytes(self) -> bytes:
        """The content of an ONNX file. A model of more than 2 GB has to be saved."""
        return _core.serialize(self)

    def to_onnx(self) -> onnx.ModelProto:
        """The same as a message of the package `onnx`."""
        import onnx

        return onnx.ModelProto.FromString(self.to_bytes())

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self.to_bytes(),), {"report": self.report}

    def __copy__(self) -> Model:
        return Model(self, self.report)

    def __deepcopy__(self, memo: object) -> Model:
        return self.__copy__()

    def __repr__(self) -> str:
        facts = info(self)

        def listed(values: list[dict[str, Any]]) -> str:
            shown = [f"{each['name']}: {each['type']}" for each in values[:3]]
            return ", ".join(shown + ([f"and {len(values) - 3} more"] if values[3:] else []))

        ends = f"({listed(facts.inputs)}) -> ({listed(facts.outputs)})"
        return f"<Model {ends}, {sum(facts.operators.values())} nodes, opset {self.opset}>"

    def _repr_html_(self) -> str:
        import html

        return f'<pre style="max-height:32em;overflow:auto">{html.escape(repr(info(self)))}</pre>'


def load(
    source: PathLike | bytes | bytearray | memoryview | onnx.ModelProto,
    *,
    rules: Rules = (),
    mapped: bool = False,
) -> Model:
    """Reads a model from a file of ONNX or IR text, from ONNX's bytes, or from a `ModelProto`.

    It understands the operators that `rules` define. A file's weights are not read into memory, but
    mapped from a copy in the temporary folder, so that the file may be overwritten. `mapped=True`
    saves that copy; the file must then stay as it is for as long as its weights are in use.
    """
    known = RuleSet(rules).core
    if isinstance(source, str | os.PathLike):
        os.stat(source)  # raises what Python's users expect of a missing file
        return Model(_core.load(file_name(source), known, mapped))
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(_core.parse(bytes(source), known))
    if getattr(getattr(source, "DESCRIPTOR", None), "name", "") != "ModelProto":
        raise TypeError(
            f"expected a path, bytes or an onnx.ModelProto, but got {type(source).__name__}"
        )
    from google.protobuf.message import EncodeError  # type: ignore[import-untyped, unused-ignore]

    try:
        content = source.SerializeToString()
    except (EncodeError, ValueError) as error:
        raise Error(
            "a ModelProto of more than 2 GB has to come through a file: call"
            " onnx.save(proto, path, save_as_external_data=True), and load that path"
        ) from error
    return Model(_core.parse(content, known))


def require_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a Model, but got {type(model).__name__}; nom.load makes one")
    return model


def info(model: Model) -> Report:
    """Describes a model: its inputs, outputs, operators and weights."""
    return Report(_core.info(require_model(model)))
