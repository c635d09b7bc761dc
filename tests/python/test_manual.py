"""The manual's examples, the notebook and the types."""

import ast
import importlib.metadata
import inspect
import re
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from support import layer

import nomnigraph as nom

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    layer().save("model.onnx")
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    names = {}
    exec(compile("\n".join(examples), page, "exec"), names)
    assert names["better"].report.fired["scale_weights"] == 1


def test_the_notebook_runs_and_shows_pictures(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = nbformat.read(ROOT / "examples/notebook/tour.ipynb", as_version=4)
    nbclient.NotebookClient(notebook, timeout=300).execute()
    shown = [each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", [])]
    assert sum("MatMul" in each.get("image/svg+xml", "") for each in shown) == 2
    assert "weights" in shown[0]["text/html"]


def test_all_that_is_public_has_documentation():
    for name in set(nom.__all__) - {"__version__"}:
        public = getattr(nom, name)
        members = [each for key, each in vars(public).items() if not key.startswith("_")]
        for each in public, *members:
            assert inspect.getdoc(each), (name, each)


def test_the_stub_declares_what_the_extension_has():
    def declared(body):
        return {
            getattr(each, "name", None) or each.target.id: each
            for each in body
            if type(each) in kinds
        }

    def public(names):
        return {name for name in names if not name.startswith("_")}

    kinds = ast.ClassDef, ast.FunctionDef, ast.AnnAssign
    stub = declared(ast.parse(Path(nom.__file__).with_name("_core.pyi").read_text()).body)
    assert public(stub) == public(vars(nom._core))
    for name, each in stub.items():
        if isinstance(each, ast.ClassDef):
            assert public(declared(each.body)) == public(vars(getattr(nom._core, name)))


def test_mypy_sees_the_types_of_the_installed_package(tmp_path):
    program = """import nomnigraph as nom
forward, backward = nom.grad(nom.load("m.onnx"), split=True)
name: str = nom.optimize(forward, verify=True).nodes[0].op_type
nom.optimize(backward, verfy=True)
"""
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "-c", program]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert re.findall(r":(\d+): error", said) == ["4"], said


def test_the_package_and_the_program_have_one_version():
    said = subprocess.check_output([sys.executable, "-m", "nomnigraph", "--version"], text=True)
    assert (
        said.split()
        == ["nom", importlib.metadata.version("nomnigraph")]
        == ["nom", nom.__version__]
    )
