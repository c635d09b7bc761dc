#include "nomnigraph/Internal/Files.h"

#include "nomnigraph/Internal/Text.h"
#include "support/Check.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

namespace fs = std::filesystem;

TEST_CASE("a file that is not committed leaves the old one, and nothing else") {
  const Scratch scratch;
  const fs::path path = scratch.write("model", "old");
  {
    AtomicFile file(path);
    file.write(std::string(1 << 20, 'x'));
  }
  CHECK(scratch.read("model") == "old");
  CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 1);
}

TEST_CASE("replacing a file keeps its links, its permissions and its old mapping") {
  const Scratch scratch;
  const fs::path path = scratch.write("model", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink(path, scratch / "link");
  const FileBytes mapped = mapFile(path);

  writeFile(scratch / "link", "new");

  CHECK(scratch.read("model") == "new");
  CHECK(fs::is_symlink(scratch / "link"));
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(mapped.bytes == "old");
}

TEST_CASE("file errors name the file and the cause") {
  const Scratch scratch;
  CHECK_FAILS(mapFile(scratch / "gone"), "gone: No such file");
  CHECK_FAILS(mapFile(scratch / "."), "Is a directory");
  CHECK_FAILS(writeFile(scratch / "no/where", ""), "its folder does not exist");
}

TEST_CASE("a suggestion is made only for a near name") {
  const Names names{"Sigmoid", "Sin", "Softmax"};
  CHECK(didYouMean("Sigmod", names) == "; did you mean 'Sigmoid'?");
  CHECK(didYouMean("softmxa", names) == "; did you mean 'Softmax'?");
  CHECK(didYouMean("Conv", names).empty());
}

TEST_CASE("printable text keeps UTF-8 and loses control characters and broken bytes") {
  CHECK(printable("größe_层\n") == "größe_层\n");
  CHECK(printable("a\x1b[2J\xff") == "a\xef\xbf\xbd[2J\xef\xbf\xbd");
}

}  // namespace
}  // namespace nom::test
