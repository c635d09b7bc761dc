"""Compiling, running and timing."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from . import _core
from ._errors import Error
from ._model import Model, require_model
from ._options import Data, Names, PathLike, Rules, RuleSet, names, watching
from ._reports import Report

Device: TypeAlias = Literal["cpu", "cuda"]


class Executable(_core.Compiled):
    """A model that is ready to `run`. It keeps the memory of one run for the next."""

    report: Report
    """What it runs on, and what was verified."""

    def __init__(self, compiled: _core.Compiled, report: Report) -> None:
        super().__init__(compiled)
        self.report = report

    def __repr__(self) -> str:
        return f"<Executable for {repr(self.report).splitlines()[0]}>"


def _compile_options(
    rules: Rules, device: Device, threads: int | None, seed: int | None, no_fuse: bool, skip: Names
) -> dict[str, Any]:
    if device not in ("cpu", "cuda"):
        raise Error(f"the device is 'cpu' or 'cuda', not {device!r}")
    return {
        "rules": RuleSet(rules).core,
        "on_cuda": device == "cuda",
        "threads": threads or 0,
        "seed": seed,
        "no_fuse": no_fuse,
        "skip": names(skip),
    }


def compile(
    model: Model,
    *,
    rules: Rules = (),
    device: Device = "cpu",
    threads: int | None = None,
    seed: int | None = None,
    no_fuse: bool = False,
    skip: Names = (),
    verify: bool = False,
    data: Data | None = None,
    allow_unchecked: bool = False,
    trace: PathLike | None = None,
    trace_steps: int = 5,
) -> Executable:
    """Lowers a model, and fuses its pointwise operators unless `no_fuse` is set.

    `threads` defaults to one for each processor. With a `seed`, random operators draw the same
    numbers in every run. The other keywords are those of `optimize`.
    """
    options = _compile_options(rules, device, threads, seed, no_fuse, skip)
    options |= watching(verify, data, allow_unchecked, trace, trace_steps)
    compiled, said = _core.compile(require_model(model), options)
    return Executable(compiled, Report(said))


def bench(
    model: Model,
    *,
    data: Data | None = None,
    repeat: int | None = None,
    top: int = 12,
    rules: Rules = (),
    device: Device = "cpu",
    threads: int | None = None,
    seed: int | None = None,
    no_fuse: bool = False,
    skip: Names = (),
) -> Report:
    """Times a model on `data` or on made-up inputs, and lists its `top` costliest kernels.

    It runs `repeat` times, or for half a second. The other keywords are those of `compile`.
    """
    options = _compile_options(rules, device, threads, seed, no_fuse, skip)
    options |= watching(False, data) | {"repeat": repeat or 0, "top": top}
    return Report(_core.bench(require_model(model), options))


def cuda_sources(model: Model, *, rules: Rules = ()) -> list[str]:
    """The CUDA C++ of each fused group, in order. It needs no GPU."""
    return _core.cuda_sources(require_model(model), RuleSet(rules).core)
