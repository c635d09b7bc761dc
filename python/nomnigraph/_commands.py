"""Rewriting, differentiating and checking. Each keyword is the command line's flag of that name."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, overload

from . import _core
from ._building import Rewriter
from ._errors import Error
from ._model import Model, require_model
from ._operators import Operator
from ._options import Data, Names, PathLike, Rules, RuleSet, names, watching
from ._reports import CheckReport, Comparison, Report
from ._rules import Rule, name_of

Pass: TypeAlias = str | Callable[[Rewriter], object]


def _pass_options(passes: Pass | Iterable[Pass] | None) -> dict[str, Any]:
    if passes is None:
        return {"passes": [], "own_passes": []}
    order: list[str] = []
    own = []
    taken = {"clean", "rules", "simplify", "none"}
    for each in [passes] if isinstance(passes, str | Rule) or callable(passes) else passes:
        if isinstance(each, str):
            order += each.split(",")
            continue
        if isinstance(each, Operator) or not callable(each):
            raise TypeError(f"a pass is a name or a function, and rules go in `rules`: {each!r}")
        name = name_of(each)
        while name in taken:
            name += "_"
        taken.add(name)
        order.append(name)
        own.append((name, each.__doc__ or "", lambda graph, run=each: run(Rewriter(graph))))
    return {"passes": order or ["none"], "own_passes": own}


def optimize(
    model: Model,
    *,
    rules: Rules = (),
    passes: Pass | Iterable[Pass] | None = None,
    skip: Names = (),
    exact: bool = False,
    shape: Mapping[str, Sequence[int]] | None = None,
    opset: int | None = None,
    target: Rules | None = None,
    float16: bool = False,
    fold_limit: int = _core.FOLD_LIMIT,
    explain: Names = (),
    verify: bool = False,
    data: Data | None = None,
    allow_unchecked: bool = False,
    trace: PathLike | None = None,
    trace_steps: int = 5,
) -> Model:
    """Returns the rewritten model, whose `report` says what changed.

    `rules` takes rule text, a Path, what `@rule` and `@operator` make, or a list of those. `passes`
    takes names, and functions of a `Rewriter`; the default is ["clean", "rules", "simplify"].
    `skip` leaves out passes and rules by name, and `exact` all that could change a bit.

    `shape` fixes the shapes of inputs, `opset` raises or lowers the opset, `target` has `allow`
    statements that the result must fit, and `float16` converts it. A constant result of up to
    `fold_limit` bytes is folded even if the file grows.

    `verify` tests every rewrite, on `data` or on made-up inputs, and raises if one is wrong or,
    without `allow_unchecked`, cannot be tested. `explain` names rules whose near misses are to be
    reported. `trace` is a folder for a page that shows `trace_steps` steps of each rule.
    """
    own = RuleSet(rules)
    options = _pass_options(passes)
    if own.core.names and options["passes"] and "rules" not in options["passes"]:
        raise Error('the rules would never be applied; put "rules" among the passes')
    options |= watching(verify, data, allow_unchecked, trace, trace_steps) | {
        "rules": own.core,
        "skip": names(skip),
        "exact": exact,
        "shape": list((shape or {}).items()),
        "opset": opset or 0,
        "target": None if target is None else RuleSet(target, beside=own).core,
        "float16": float16,
        "fold_limit": fold_limit,
        "explain": names(explain),
    }
    graph, said = _core.optimize(require_model(model), options)
    result = Model(graph, Report(said))
    own.warn_of_refusals(result.report)
    return result


def explain(model: Model, rules: Rules = (), *, name: Names = ()) -> Report:
    """Says how often rules fire, where they come closest to matching, and what stops them there.

    `name` picks some of the `rules`, or built-in ones.
    """
    own = RuleSet(rules).core
    if not (chosen := names(name) or own.names):
        raise Error("there is no rule to explain")
    return Report(_core.explain(require_model(model), own, chosen))


def check(rules: Rules, *, prove: bool = False, time_limit: float = 30) -> CheckReport:
    """Tests each statement on made-up values. A wrong one raises nothing, but is among `failed`.

    With `prove`, Z3 gets up to `time_limit` seconds to prove each rule that is all text.
    """
    import numpy as np

    # The made-up values include the largest floats and NaN.
    with np.errstate(all="ignore"):
        return CheckReport(_core.check(RuleSet(rules).core, prove, time_limit))


def steps(
    command: Literal["optimize", "grad", "compile"] = "optimize", rules: Rules = ()
) -> Report:
    """Lists the passes and rules of a function, with their source. `skip` takes their names."""
    if command not in ("optimize", "grad", "compile"):
        raise Error(f"optimize, grad and compile have steps, but {command!r} has none")
    return Report(_core.list_steps(command, RuleSet(rules).core))


@overload
def grad(model: Model, *, split: Literal[True], **options: Any) -> tuple[Model, Model]: ...
@overload
def grad(
    model: Model,
    *,
    wrt: Names = (),
    of: Names = (),
    weights: bool = False,
    feed_weights: bool = False,
    split: Literal[False] = False,
    rules: Rules = (),
    opset: int | None = None,
    skip: Names = (),
    verify: bool = False,
    data: Data | None = None,
    allow_unchecked: bool = False,
    trace: PathLike | None = None,
    trace_steps: int = 5,
) -> Model: ...
def grad(  # type: ignore[misc]
    model: Model,
    *,
    wrt: Names = (),
    of: Names = (),
    weights: bool = False,
    feed_weights: bool = False,
    split: bool = False,
    rules: Rules = (),
    opset: int | None = None,
    skip: Names = (),
    verify: bool = False,
    data: Data | None = None,
    allow_unchecked: bool = False,
    trace: PathLike | None = None,
    trace_steps: int = 5,
) -> Model | tuple[Model, Model]:
    """Returns a model of outputs and gradients, or with `split` a forward and a backward one.

    It takes the inputs, and then NAME_grad for each output in `of`. It gives the outputs, and then
    NAME_grad for each input or weight in `wrt`. Both take globs, and default to all floating-point
    outputs and inputs. `weights` adds every weight to `wrt`, and `feed_weights` makes those inputs.
    `rules` may have `grad` statements. The other keywords are those of `optimize`.
    """
    options = watching(verify, data, allow_unchecked, trace, trace_steps) | {
        "wrt": names(wrt),
        "of": names(of),
        "weights": weights,
        "feed_weights": feed_weights,
        "split": split,
        "rules": RuleSet(rules).core,
        "opset": opset or 0,
        "skip": names(skip),
    }
    graphs, said = _core.grad(require_model(model), options)
    models = [Model(each, Report(said)) for each in graphs]
    return (models[0], models[1]) if split else models[0]


def compare(a: Model, b: Model, *, data: Data | None = None, tolerance: float = 1e-3) -> Comparison:
    """Runs both models, on `data` or on made-up inputs, and says where they start to differ."""
    if not 0 <= tolerance < float("inf"):
        raise Error(f"{tolerance} is no tolerance: give a number such as 0.01")
    return Comparison(_core.compare(require_model(a), require_model(b), data, tolerance))
