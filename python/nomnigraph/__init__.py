"""Rewrite ONNX models with rules of your own, verify the result, differentiate it and run it.

    import nomnigraph as nom

    model = nom.load("model.onnx")
    better = nom.optimize(model, rules="rule twice: Neg(Neg(x)) => x", verify=True)
    better.save("better.onnx")

Every function leaves its model as it is, and returns a new one that shares the weights.
"""

from ._building import Builder, Ops, Rewriter
from ._commands import check, compare, explain, grad, optimize, steps
from ._core import VERSION as __version__
from ._core import Block, DeviceTensor, Graph, Node, Value
from ._editing import Partition, edit, partition, reduce
from ._errors import Error, Refusal, RulesAtFault
from ._model import Model, info, load
from ._operators import Operator, Type, operator
from ._pictures import Picture, dot
from ._progress import set_progress
from ._reports import CheckReport, Comparison, Report
from ._rules import Rule, rule
from ._running import Executable, bench, compile, cuda_sources

__all__ = [
    "Block",
    "Builder",
    "CheckReport",
    "Comparison",
    "DeviceTensor",
    "Error",
    "Executable",
    "Graph",
    "Model",
    "Node",
    "Operator",
    "Ops",
    "Partition",
    "Picture",
    "Refusal",
    "Report",
    "Rewriter",
    "Rule",
    "RulesAtFault",
    "Type",
    "Value",
    "__version__",
    "bench",
    "check",
    "compare",
    "compile",
    "cuda_sources",
    "dot",
    "edit",
    "explain",
    "grad",
    "info",
    "load",
    "operator",
    "optimize",
    "partition",
    "reduce",
    "rule",
    "set_progress",
    "steps",
]
