#include "Scratch.h"

#include <sys/wait.h>

#include <cstdlib>

#include "Check.h"
#include "Paths.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"

namespace nom::test {

Scratch::Scratch() {
  std::string name = (std::filesystem::temp_directory_path() / "nom-test-XXXXXX").string();
  if (!::mkdtemp(name.data())) fail("cannot make a folder like {}", name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path Scratch::write(std::string_view name, std::string_view content) const {
  writeFile(path_ / name, content);
  return path_ / name;
}

std::string Scratch::read(std::string_view name) const {
  return std::string(mapFile(path_ / name).bytes);
}

Outcome Scratch::run(const std::string& command) const {
  const Scratch streams;
  const std::string line =
      fmt::format("cd '{0}' && PATH='{1}/cli:{1}/examples':$PATH && ({2}\n) >'{3}/out' 2>'{3}/err'",
                  path_.string(), buildFolder(), command, streams.path_.string());
  const int status = std::system(line.c_str());
  Outcome outcome{WIFEXITED(status) ? WEXITSTATUS(status) : -1, streams.read("out"),
                  streams.read("err")};
  // A sanitizer exits with 1, which a test would take for a refusal.
  for (const char* report : {"Sanitizer", ": runtime error: "}) {
    if (outcome.err.find(report) != std::string::npos) FAIL_CHECK(command, "\n", outcome.err);
  }
  return outcome;
}

Environment::~Environment() {
  for (; !before_.empty(); before_.pop_back()) {
    const auto& [name, value] = before_.back();
    value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
  }
}

void Environment::set(const std::string& name, const std::string& value) {
  const char* old = std::getenv(name.c_str());
  before_.emplace_back(name, old ? std::optional<std::string>(old) : std::nullopt);
  ::setenv(name.c_str(), value.c_str(), 1);
}

}  // namespace nom::test
