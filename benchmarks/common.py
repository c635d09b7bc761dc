"""What the benchmarks share: their flags, and ways to call nom and ONNX Runtime."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
from onnx import numpy_helper

Feeds = dict[str, Any]


def parser(description: str | None) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    flags.add_argument("--nom", type=Path, default=Path("build/cli/nom"), help="the program")
    return flags


def nom_json(nom: Path, *arguments: object) -> Any:
    """The report of a command. If that fails, so does the benchmark, after nom's own message."""
    command = [str(nom), *map(str, arguments), "--json"]
    try:
        done = subprocess.run(command, stdout=subprocess.PIPE)
    except FileNotFoundError:
        sys.exit(f"There is no {nom}. Run ./dev build, or name the program with --nom.")
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} ended with status {done.returncode}.")
    return json.loads(done.stdout)


def write_feeds(folder: Path, feeds: Feeds) -> Path:
    """A folder for `--data`."""
    folder.mkdir(exist_ok=True)
    for index, (name, array) in enumerate(feeds.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), folder / f"input_{index}.pb")
    return folder


def read_tensor(path: Path) -> Any:
    return numpy_helper.to_array(onnx.load_tensor(path))


def session(model: Path, threads: int = 1, optimised: bool = True) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Threads that spin on after a run would slow whoever is timed next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model, options)


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start
