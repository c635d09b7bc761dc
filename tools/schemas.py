"""Writes the table of ONNX's schemas from the registry of the installed `onnx` package.

    python tools/schemas.py representations/src/operators/schemas.txt

It takes facts alone: no documentation and no function bodies. It prints the versions that the old
table lacked, since somebody has to read what each of those changed.
"""

import sys
from pathlib import Path

import onnx
from onnx.defs import OpSchema

HEAD = """\
# ONNX's operators, from onnx {version}. Written by tools/schemas.py.
#
# A line that starts with `types` names a set of types: its tensors and then its sequences, each as
# a mask in which bit N stands for ONNX's element type N. Every other line is one version of one
# operator, and its words after the name and the opset are these:
#
#   <NAME:VARIABLE:SET      an operand, and >NAME:VARIABLE:SET a result. Values with one variable
#                           have one type. `?` after the name means optional, and `*` a list.
#   NAME:KIND=DEFAULT       an attribute. `!` in the place of the default marks it as required.
#   gone                    the operator is deprecated from this opset on.
"""


class TypeSets:
    """Gives each distinct set of types a number."""

    def __init__(self) -> None:
        self.numbers: dict[tuple[int, int], int] = {}

    def number(self, types: set[str]) -> int:
        def mask(form: str) -> int:
            elements = onnx.TensorProto.DataType.items()
            return sum(1 << bit for name, bit in elements if form.format(name.lower()) in types)

        key = (mask("tensor({})"), mask("seq(tensor({}))"))
        return self.numbers.setdefault(key, len(self.numbers))

    def lines(self) -> list[str]:
        return [f"types {n} {key[0]:x} {key[1]:x}" for key, n in self.numbers.items()]


def value_word(sign: str, value: OpSchema.FormalParameter, sets: TypeSets) -> str:
    count = {"Single": "", "Optional": "?", "Variadic": "*"}[value.option.name]
    variable = value.type_str if value.is_homogeneous and "(" not in value.type_str else ""
    return f"{sign}{value.name}{count}:{variable}:{sets.number(set(value.types))}"


def attribute_word(attribute: OpSchema.Attribute) -> str:
    word = f"{attribute.name}:{attribute.type.name.lower()}"
    if attribute.required:
        return word + "!"
    if not attribute.default_value.name:
        return word
    default = onnx.helper.get_attribute_value(attribute.default_value)
    items = default if isinstance(default, list) else [default]
    return word + "=" + ",".join(i.decode() if isinstance(i, bytes) else repr(i) for i in items)


def line_of(schema: OpSchema, sets: TypeSets) -> str:
    name = f"{schema.domain}::{schema.name}" if schema.domain else schema.name
    words = [name, str(schema.since_version)]
    words += [value_word("<", each, sets) for each in schema.inputs]
    words += [value_word(">", each, sets) for each in schema.outputs]
    words += [attribute_word(each) for _, each in sorted(schema.attributes.items())]
    return " ".join(words + ["gone"] * schema.deprecated)


def main(table: Path) -> None:
    schemas = sorted(
        onnx.defs.get_all_schemas_with_history(),
        key=lambda schema: (schema.domain, schema.name, schema.since_version),
    )
    sets = TypeSets()
    lines = [line_of(schema, sets) for schema in schemas]
    old = table.read_text().splitlines() if table.exists() else lines
    known = {tuple(line.split()[:2]) for line in old}
    for name, version in (line.split()[:2] for line in lines):
        if (name, version) not in known:
            print(f"new: {name} {version}")
    head = HEAD.format(version=onnx.__version__)
    table.write_text(head + "\n".join(sets.lines() + lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
