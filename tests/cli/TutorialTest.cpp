#include <sstream>

#include "nomnigraph/Internal/Files.h"
#include "support/Check.h"
#include "support/Paths.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

// A ```sh block is run. It must succeed, unless its last line ends with "# fails". Each line of a
// ```text block must be in the output of the block before it.
TEST_CASE("the tutorial's commands print what it shows") {
  std::istringstream page{std::string(mapFile(sourceFolder() + "/docs/tutorial.md").bytes)};
  const Scratch folder;
  std::string kind, script, output;
  int blocks = 0;
  for (std::string line; std::getline(page, line);) {
    if (line.starts_with("```") && kind == "sh") {
      const Outcome done = folder.run("set -e\n" + script);
      output = done.out + done.err;
      INFO(script, output);
      CHECK(done.status == (script.ends_with("# fails\n") ? 1 : 0));
      script.clear();
      ++blocks;
    }
    if (line.starts_with("```")) {
      kind = line.substr(3);
    } else if (kind == "sh") {
      script += line + "\n";
    } else if (kind == "text" && line != "...") {
      CHECK_HAS(output, line);
    }
  }
  CHECK(blocks >= 5);
}

}  // namespace
}  // namespace nom::test
