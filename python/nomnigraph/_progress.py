"""The line that says what is being done, once that has taken a second."""

from __future__ import annotations

import sys
from collections.abc import Callable

_shown = ""


def _write(doing: str, seconds: float) -> None:
    global _shown
    line = f"{doing}... {seconds:.0f} s" if doing else ""
    if line != _shown and sys.stderr and (sys.stderr.isatty() or "ipykernel" in sys.modules):
        print(f"\r{line:<{len(_shown)}}", end="" if line else "\r", file=sys.stderr, flush=True)
    _shown = line


_listener: Callable[[str, float], object] | None = _write


def set_progress(listener: Callable[[str, float], object] | None = _write) -> None:
    """Says who is told of long work, about ten times a second.

    `listener(doing, seconds)` gets a text such as "verifying", and an empty one at the end. None
    tells no one. The default writes a line to standard error, in a terminal or a notebook.
    """
    global _listener
    _listener = listener


def show(doing: str, seconds: float) -> None:
    if _listener:
        _listener(doing, seconds)
