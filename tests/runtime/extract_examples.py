"""Makes a test of each example in a manual page or a header: extract_examples.py OUT FILE...

An example is a ```cpp block, or a comment's lines that are indented by three. It must print the
comment of each line with std::cout, and then the ```text block that directly follows it.
"""

import json
import re
import sys
from pathlib import Path

IN_PAGE = re.compile(r"^```cpp\n(.*?)^```\n(?:```text\n(.*?)\n```)?", re.M | re.S)
IN_HEADER = re.compile(r"((?:^///?   .*\n)+)()", re.M)

includes, cases = ['#include "runtime/Examples.h"'], []
for path in map(Path, sys.argv[2:]):
    text = path.read_text()
    examples = list((IN_PAGE if path.suffix == ".md" else IN_HEADER).finditer(text))
    if not examples:
        sys.exit(f"{path} has no example")
    for example in examples:
        line = text.count("\n", 0, example.start(1)) + 1
        code = re.sub(r"^///?   ", "", example[1], flags=re.M)
        includes += re.findall(r"^#include .*", code, re.M)
        code = re.sub(r"^#include .*", "", code, flags=re.M)
        printed = "".join(re.findall(r"std::cout.*;  // (.*)", code)) + (example[2] or "")
        name = f"example{len(cases)}"
        cases.append(
            f'static void {name}() {{\n#line {line} "{path}"\n{code}}}\n'
            f'TEST_CASE("the example at {path.name}:{line} prints what it shows") {{\n'
            f"  CHECK(nom::test::outputOf({name}) == {json.dumps(printed)});\n}}"
        )
Path(sys.argv[1]).write_text("\n".join([*includes, *cases, ""]))
