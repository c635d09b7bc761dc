// Holds the README and the pages under docs/ to the product. docs/contributing.md says what is done
// with each kind of example.
#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>
#include <set>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Text.h"
#include "support/Modules.h"
#include "support/Paths.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

namespace fs = std::filesystem;

struct Exemption {
  /// Of a command, or of the first line of an example in another language.
  std::string_view start;
  std::string_view exercisedBy;
};

constexpr std::array kExemptions{
    Exemption{"./dev demo", ".ci/run"},
    Exemption{"./dev test", ".ci/run"},
    Exemption{"./dev gpu-bundle", ".ci/run"},
    Exemption{"./dev wheel", "./dev test-python"},
    Exemption{"pip install .", "./dev test-python, which has pip build the same wheel"},
    Exemption{"tar xf nom-gpu-bundle.tar.gz", "./dev gpu-bundle --check"},
    Exemption{"nom run model.onnx --input x=x.npy --device cuda", "tests/cuda/StandInTest.cpp"},
    Exemption{"nom bench model.onnx --device cuda", "tests/cuda/StandInTest.cpp"},
    Exemption{"PATH=$PWD/build/cli:$PATH examples/train/train.sh", "tests/cli/GradTest.cpp"},
    Exemption{"pip install -r benchmarks/requirements.txt", "whoever takes the figures"},
    Exemption{"python benchmarks/", "whoever takes the figures; ./dev lint checks the types"},
    Exemption{"open(\"f.ir\"", "nothing, as it needs PyTorch; it wrote tests/manual/files/f.ir"},
    Exemption{"meson setup build-install", "./dev packaging"},
    Exemption{"meson install -C build-install", "./dev packaging"},
    Exemption{"[wrap-git]", "./dev packaging"},
    Exemption{"statement  = ", "tests/transforms/RulesTest.cpp; it is a grammar"},
};

/// The files that examples may quote. The suite builds and runs each.
std::vector<fs::path> quotableFiles() {
  const fs::path root = sourceFolder();
  std::vector<fs::path> files{root / "tests/manual/SnippetsTest.cpp",
                              root / "tests/cuda/StandInTest.cpp",
                              root / "tests/cuda/OperatorsTest.cpp",
                              root / "representations/src/operators/Activations.cpp",
                              root / "representations/src/operators/Pointwise.cpp",
                              root / "kernels/internal/nomnigraph/Internal/ScalarOps.inc",
                              fs::path(buildFolder()) / "tests/runtime/ExamplesTest.cpp"};
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root / "examples")) {
    if (entry.is_regular_file()) files.push_back(entry);
  }
  return files;
}

/// A fenced block.
struct Example {
  std::string place, language;
  Names lines;
};

struct Page {
  fs::path path;
  Names prose;
  std::vector<Example> examples;
};

Page readPage(const fs::path& path) {
  Page page{path};
  std::ifstream file(path);
  bool inside = false;
  std::size_t margin = 0;  // of an example in a list
  int number = 0;
  for (std::string line; ++number, std::getline(file, line);) {
    const std::size_t indent = std::min(line.find_first_not_of(' '), line.size());
    if (line.compare(indent, 3, "```") != 0) {
      (inside ? page.examples.back().lines : page.prose)
          .push_back(line.erase(0, std::min(indent, margin)));
      continue;
    }
    inside = !inside;
    margin = inside ? indent : 0;
    if (inside)
      page.examples.push_back(
          {fmt::format("{}:{}", path.string(), number), line.substr(indent + 3)});
  }
  return page;
}

std::vector<Page> manual(const fs::path& root = sourceFolder()) {
  std::set<fs::path> paths{root / "README.md"};
  for (const fs::path& path : fs::directory_iterator(root / "docs")) {
    if (path.extension() == ".md") paths.insert(path);
  }
  std::vector<Page> pages;
  for (const fs::path& path : paths) pages.push_back(readPage(path));
  return pages;
}

/// Without white space, which a formatter may change, and with one way to spell an include.
std::string squeezed(std::string_view text) {
  std::string result;
  bool isInclude = false;
  for (const char c : text) {
    isInclude = c != '\n' && (isInclude || c == '#');
    if (!std::isspace(static_cast<unsigned char>(c)))
      result += isInclude && (c == '<' || c == '>') ? '"' : c;
  }
  return result;
}

/// The files that the pages' commands name.
void furnish(const Scratch& folder) {
  const converters::NamedTensor x{"x", tensor("f32[2,2]", {-2, -1, 1, 2})};
  fs::create_directory(folder / "samples");
  converters::saveTensor(x, folder / "x.npy");
  converters::saveTensor(x, folder / "samples/input_0.pb");
  const Outcome made = folder.run(
      fmt::format("sh -e '{}/tests/manual/furnish.sh' '{}'", sourceFolder(), buildFolder()));
  REQUIRE_MESSAGE(made.status == 0, made.err);
}

/// Follows pages as a reader would, and notes what goes wrong.
class Reader {
 public:
  explicit Reader(std::string checkFlags = "") : checkFlags_(std::move(checkFlags)) {
    furnish(furnished_);
    for (const fs::path& file : quotableFiles()) quotable_ += squeezed(mapFile(file).bytes);
  }

  Names follow(const Page& page) {
    faults_.clear();
    const Scratch folder;
    fs::copy(furnished_ / ".", folder / ".",
             fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    output_.clear();
    for (const Example& example : page.examples) follow(example, folder);
    return faults_;
  }

  bool hasUsed(const Exemption& exemption) const { return used_.contains(exemption.start); }

 private:
  void follow(const Example& example, const Scratch& folder) {
    const std::string& language = example.language;
    if (language == "sh") {
      Names commands = example.lines;
      std::erase_if(commands, [&](const std::string& line) { return isExempt(line); });
      const bool shouldFail = !commands.empty() && commands.back().ends_with("# fails");
      if (shouldFail) commands.back() = "set +e\n" + commands.back() + "\ntest $? = 1";
      run(example, folder, "set -e\n" + join(commands, "\n"));
    } else if (language == "rules") {
      folder.write("example.rules", join(example.lines, "\n"));
      const bool isTarget = !example.lines.empty() && example.lines.front().starts_with("allow ");
      run(example, folder,
          isTarget ? "nom partition transformer.onnx --target example.rules"
                   : "nom check example.rules " + checkFlags_);
    } else if (language == "ir") {
      folder.write("example.ir", join(example.lines, "\n"));
      run(example, folder, "nom bench example.ir --repeat 1");
    } else if (language == "cpp" || language == "meson" || language == "cmake") {
      findQuotation(example);
    } else if (language == "python" && (example.place.find("/README.md:") != std::string::npos ||
                                        example.place.find("/python.md:") != std::string::npos)) {
      output_.clear();  // tests/python/test_manual.py runs these
    } else if (language == "text") {
      findOutput(example);
    } else if (example.lines.empty() || !isExempt(example.lines.front())) {
      report(example, "nothing tests an example in the language '" + language + "'");
    }
  }

  void run(const Example& example, const Scratch& folder, const std::string& script) {
    const Outcome done = folder.run(script);
    output_ = done.out + done.err;
    if (done.status != 0) report(example, "it does not end as shown:\n" + output_);
  }

  void findQuotation(const Example& example) {
    Names parts(1);
    for (const std::string& line : example.lines) {
      if (line.starts_with("#include")) {
        parts.push_back(line);
      } else {
        parts.front() += line + '\n';
      }
    }
    for (const std::string& part : parts) {
      if (quotable_.find(squeezed(part)) == std::string::npos)
        report(example, "no test has this; add it to tests/manual/SnippetsTest.cpp:\n" + part);
    }
    // The test that has the code also has what it should print.
    output_ = quotable_;
  }

  void findOutput(const Example& example) {
    const std::string printed = squeezed(output_);
    for (const std::string& line : example.lines) {
      if (line != "..." && printed.find(squeezed(line)) == std::string::npos)
        report(example, "the example before does not print this:\n" + line + "\nbut:\n" +
                            output_.substr(0, 2000));
    }
  }

  bool isExempt(const std::string& line) {
    const auto* const found = std::ranges::find_if(
        kExemptions, [&](const Exemption& each) { return line.starts_with(each.start); });
    if (found != kExemptions.end()) used_.insert(found->start);
    return found != kExemptions.end();
  }

  void report(const Example& example, const std::string& fault) {
    faults_.push_back(example.place + ": " + fault);
  }

  std::string checkFlags_;
  Scratch furnished_;
  std::string quotable_, output_;
  std::set<std::string_view> used_;
  Names faults_;
};

/// As GitHub makes it from a heading.
std::string anchorOf(const std::string& heading) {
  std::string anchor;
  for (const unsigned char c : heading.substr(heading.find(' ') + 1)) {
    if (std::isalnum(c) || c == '_') anchor += static_cast<char>(std::tolower(c));
    if (c == ' ' || c == '-') anchor += '-';
  }
  return anchor;
}

bool leadsSomewhere(const Page& page, const std::string& link) {
  const std::size_t hash = link.find('#');
  const fs::path target = hash == 0 ? page.path : page.path.parent_path() / link.substr(0, hash);
  if (hash == std::string::npos) return fs::exists(target);
  return std::ranges::any_of(readPage(target).prose, [&](const std::string& line) {
    return line.starts_with('#') && anchorOf(line) == link.substr(hash + 1);
  });
}

TEST_SUITE_BEGIN("manual");

TEST_CASE("the manual's examples do what it shows, and wrong ones are caught") {
  Reader reader;
  for (const Page& page : manual()) {
    for (const std::string& fault : reader.follow(page)) FAIL_CHECK(fault);
  }
  for (const Exemption& exemption : kExemptions)
    CHECK_MESSAGE(reader.hasUsed(exemption), "no page has ", std::string(exemption.start));

  const Page wrong{.examples = {{"a", "sh", {"false", "true"}},
                                {"b", "sh", {"true  # fails"}},
                                {"c", "sh", {"false", "false  # fails"}},
                                {"d", "text", {"never printed"}},
                                {"e", "rules", {"rule wrong: Neg(x) => x"}},
                                {"f", "ir", {"graph("}},
                                {"g", "cpp", {"neverCompiled();"}},
                                {"h", "", {"without a language"}}}};
  CHECK(reader.follow(wrong).size() == wrong.examples.size());
}

TEST_CASE("the commands, rules and IR text in the manual of release 1.0.0 still work") {
  const Scratch old;
  if (old
          .run(fmt::format(
              "git -C '{}' archive -o \"$PWD/old.tar\" a038cc8 README.md docs && tar xf old.tar",
              sourceFolder()))
          .status != 0) {
    MESSAGE("this checkout has no history, so the old manual is left out");
    return;
  }
  // The upgrade step in the changelog.
  Reader reader("--allow-unchecked");
  for (Page& page : manual(old / ".")) {
    // Messages may change, and tests/release has the C++.
    std::erase_if(page.examples, [](const Example& each) {
      return each.language != "sh" && each.language != "rules" && each.language != "ir";
    });
    for (const std::string& fault : reader.follow(page)) FAIL_CHECK(fault);
  }
}

TEST_CASE("the manual's links lead somewhere") {
  for (const Page& page : manual()) {
    const std::string prose = join(page.prose, "\n");
    for (std::size_t at = 0; (at = prose.find("](", at)) != std::string::npos;) {
      at += 2;
      const std::string link = prose.substr(at, prose.find(')', at) - at);
      const bool isLambda = link.find(' ') != std::string::npos;
      if (!isLambda && !link.starts_with("https://"))
        CHECK_MESSAGE(leadsSomewhere(page, link), page.path.string(), ": ", link);
    }
  }
}

TEST_CASE("the page on the command line has the program's flags, and no others") {
  const Outcome outcome = Scratch().run("page='" + sourceFolder() + R"(/docs/cli.md'
    flags() { grep -oE '(^|[ ,`])--[a-z][a-z-]*' | tr -d ' ,`' | sort -u; }
    for command in '' $(nom --help | sed -n '/^Subcommands/,/^$/s/^  \([a-z]*\) .*/\1/p'); do
      nom $command --help
    done | flags >program
    flags <"$page" | diff program - && grep -qx -- --verify program)");
  CHECK_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
}

TEST_CASE("the page on operators is up to date") {
  const std::string page(mapFile(sourceFolder() + "/docs/operators.md").bytes);
  const Scratch folder;
  folder.write("page.md", page);
  const std::string regenerate = "'" + buildFolder() + "/tools/operators_page' page.md";
  REQUIRE(folder.run("sed -i '/^| `Gelu`/d' page.md && " + regenerate).status == 0);
  const bool isCurrent = folder.read("page.md") == page;
  CHECK_MESSAGE(isCurrent, "run: build/tools/operators_page docs/operators.md");
}

TEST_SUITE_END();

}  // namespace
}  // namespace nom::test
