"""Pictures of a model, of a rule's matches, and of a change."""

from __future__ import annotations

from typing import Any, Literal

from . import _core
from ._errors import Error
from ._model import Model, require_model
from ._options import Data, Names, PathLike, Rules, RuleSet, file_name, names
from ._reports import Report
from ._rules import Rule

_VIEWS = ("ops", "dataflow", "cfg")


class Picture:
    """A notebook shows it inline. All but its `source` and its page need Graphviz's `dot`."""

    source: str
    """The picture in Graphviz's language."""
    report: Report
    """The counts of a match or a change, and what was collapsed."""

    def __init__(self, model: _core.Graph, options: dict[str, Any], time_limit: float) -> None:
        self._model, self._options, self._time_limit = model, options, time_limit
        self.source, said = _core.dot(model, options | {"page": False})
        self.report = Report(said)

    def save(self, path: PathLike) -> None:
        """Writes `.svg`, `.png`, `.pdf` or `.dot`, or with `.html` a page to explore."""
        name, text = file_name(path), self.source
        if name.endswith(".html"):
            text, _ = _core.dot(self._model, self._options | {"page": True})
        _core.save_picture(text, name, self._time_limit)

    def _repr_svg_(self) -> str:
        return _core.render_svg(self.source, self._time_limit)

    def __repr__(self) -> str:
        return f"<Picture{': ' if repr(self.report) else ''}{self.report!r}>"


def dot(
    model: Model,
    *,
    diff: Model | None = None,
    match: str | Rule | None = None,
    rules: Rules = (),
    target: Rules | None = None,
    fused: bool = False,
    data: Data | None = None,
    view: Literal["ops", "dataflow", "cfg"] = "ops",
    around: str | None = None,
    depth: int = 3,
    collapse: int = 0,
    open: Names = (),
    whole: bool = False,
    horizontal: bool = False,
    time_limit: float = 60,
) -> Picture:
    """Draws a model, or with `diff` what has changed from it to another.

    `match` is a rule, or the name of one, whose matches and near misses are coloured. Without it,
    `rules` are applied first. `target` colours the regions that it accepts, and `fused` shows what
    `compile` makes. `around` keeps what lies within `depth` steps of a node or value. `collapse`
    makes one box of each scope of that depth, `open` shows the inside of some, and `whole` of all.
    With `data` the model is run on those inputs, and the picture shows where the time goes.
    """
    if view not in _VIEWS:
        raise Error(f"the view is one of {', '.join(_VIEWS)}, not {view!r}")
    own = RuleSet(rules)
    if isinstance(match, Rule) and match.name not in own.core.names:
        own.add(match)
    options = {
        "diff": None if diff is None else require_model(diff),
        "match": match.name if isinstance(match, Rule) else match or "",
        "rules": own.core,
        "applies_rules": bool(rules),
        "target": None if target is None else RuleSet(target, beside=own).core,
        "fused": fused,
        "data": data,
        "view": _VIEWS.index(view),
        "around": around or "",
        "depth": depth,
        "collapse": collapse,
        "open": names(open),
        "whole": whole,
        "horizontal": horizontal,
    }
    return Picture(require_model(model), options, time_limit)
