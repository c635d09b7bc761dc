"""Cutting, joining, partitioning and shrinking models."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from . import _core
from ._errors import Error
from ._model import Model, require_model
from ._options import Data, Names, PathLike, Rules, RuleSet, names, watching
from ._reports import Report


def edit(
    model: Model,
    *,
    input: Names = (),
    output: Names = (),
    expose: Names = (),
    rename: Mapping[str, str] | None = None,
    dynamic: Mapping[str, Mapping[int, str]] | None = None,
    then: Model | None = None,
    connect: Mapping[str, str] | None = None,
    verify: bool = False,
    data: Data | None = None,
) -> Model:
    """Returns a model with other ends. All names are those of values before the edit.

    The values in `input` become inputs, those in `output` the only outputs, and those that match
    `expose` further ones. `rename` maps old names to new. `dynamic={"x": {0: "batch"}}` frees a
    fixed size. `then` is a model that takes the outputs, by name or as `connect` maps them to its
    inputs. `verify` runs the models, and raises unless they agree.
    """
    if connect and then is None:
        raise Error("`connect` goes with `then`")
    options = watching(verify, data) | {
        "input": names(input),
        "output": names(output),
        "expose": names(expose),
        "rename": list((rename or {}).items()),
        "dynamic": [
            (name, *each) for name, axes in (dynamic or {}).items() for each in axes.items()
        ],
        "then": None if then is None else require_model(then),
        "connect": list((connect or {}).items()),
    }
    graph, said = _core.edit(require_model(model), options)
    return Model(graph, Report(said))


class Partition(NamedTuple):
    """What `partition` returns."""

    model: Model
    """The whole, with one call of a function for each region."""
    regions: dict[str, Model]
    """Each region as a model of its own."""

    def __repr__(self) -> str:
        return repr(self.model.report)


def partition(
    model: Model,
    target: Rules,
    *,
    verify: bool = False,
    data: Data | None = None,
    allow_unchecked: bool = False,
    trace: PathLike | None = None,
    trace_steps: int = 5,
) -> Partition:
    """Gathers what the `allow` statements of `target` accept into largest acyclic regions."""
    options = watching(verify, data, allow_unchecked, trace, trace_steps)
    graph, regions, said = _core.partition(require_model(model), RuleSet(target).core, options)
    return Partition(Model(graph, Report(said)), {name: Model(each) for name, each in regions})


def reduce(model: Model, still_fails: Callable[[Model], object]) -> Model:
    """Drops nodes while `still_fails` is true of what is left, until no single one can go."""
    if not still_fails(require_model(model)):
        raise Error("`still_fails` is false of the whole model, so there is nothing to reduce")
    return Model(_core.reduce(model, lambda graph: still_fails(Model(graph))))
