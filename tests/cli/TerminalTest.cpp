#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <future>

#include "support/Check.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

constexpr std::string_view kModel = "graph(%x : Float(2)):\n  %y = onnx::Neg(%x)\n  return (%y)\n";

class Terminal {
 public:
  Terminal() : screen_(::posix_openpt(O_RDWR | O_NOCTTY)) {
    REQUIRE((screen_ >= 0 && ::grantpt(screen_) == 0 && ::unlockpt(screen_) == 0));
    path = ::ptsname(screen_);
    keeper_ = ::open(path.c_str(), O_WRONLY | O_NOCTTY);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() {
    ::close(keeper_);
    ::close(screen_);
  }

  /// What is shown from now until `awaited` has come, or nothing has for half a minute.
  std::string readUntil(std::string_view awaited) const {
    std::string shown;
    std::array<char, 4096> chunk{};
    pollfd ready{screen_, POLLIN, 0};
    while (shown.find(awaited) == std::string::npos && ::poll(&ready, 1, 30'000) > 0) {
      const ssize_t count = ::read(screen_, chunk.data(), chunk.size());
      if (count <= 0) break;
      shown.append(chunk.data(), static_cast<std::size_t>(count));
    }
    return shown;
  }

  std::string path;

 private:
  int screen_, keeper_ = -1;
};

TEST_CASE("there is colour only on a terminal, and not under NO_COLOR") {
  const Scratch folder;
  folder.write("my.rules", "rule wrong: Abs(x) => x");
  const Terminal terminal;
  const auto shown = [&](const char* settings, const char* redirection = "2>&1") {
    folder.run(
        fmt::format("unset NO_COLOR; {{ TERM=xterm {} nom check my.rules {}; echo END; }} >{}",
                    settings, redirection, terminal.path));
    return terminal.readUntil("END");
  };
  const std::string coloured = shown("");
  CHECK_HAS(coloured, "\x1b[1;31mfailed   \x1b[0m wrong");
  CHECK_HAS(coloured, "\x1b[1;31mnom:\x1b[0m these change results");
  for (const std::string& plain :
       {shown("NO_COLOR=1"), shown("TERM=dumb"), shown("", "2>&1 | cat")}) {
    CHECK_HAS(plain, "failed    wrong");
    CHECK_HAS(plain, "nom: these change results");
  }
}

TEST_CASE("long work shows its progress on a terminal, and takes it away again") {
  const Scratch folder;
  folder.write("m.ir", kModel);
  folder.run("mkfifo slow.ir");
  const Terminal terminal;
  auto done = std::async(std::launch::async, [&] {
    return folder.run(fmt::format("TERM=xterm nom info slow.ir >{} 2>&1", terminal.path));
  });
  CHECK_HAS(terminal.readUntil(" s"), "reading the model... ");
  folder.run("cat m.ir >slow.ir");
  CHECK_HAS(terminal.readUntil("Neg"), "\r\x1b[Kopset");
  CHECK(done.get().status == 0);
}

TEST_CASE("a closed pipe is no error and stops no work, but a full standard output is one") {
  const Scratch folder;
  folder.write("m.ir", kModel);
  folder.write("none.rules", "");
  const std::string closedPipe = "mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; rm pipe; ";
  const Outcome quiet = folder.run(closedPipe + "nom dot m.ir >&4");
  CHECK(quiet.status == 0);
  CHECK(quiet.err == "");
  CHECK(folder.run(closedPipe + "nom opt m.ir --rules none.rules -o o.onnx >&4 2>&4").status == 0);
  CHECK(folder.has("o.onnx"));

  const Outcome full = folder.run("nom info m.ir >/dev/full");
  CHECK(full.status == 1);
  CHECK(full.err == "nom: cannot write to standard output: No space left on device\n");
}

TEST_CASE("--version gives three numbers") {
  CHECK(Scratch().run("nom --version | grep -Ex 'nom [0-9]+\\.[0-9]+\\.[0-9]+'").status == 0);
}

TEST_CASE("a flag that is misspelt, cut short or misplaced gets a suggestion") {
  const Scratch folder;
  for (const auto& each : std::vector<std::pair<std::string, std::string>>{
           {"opt m.onnx --pases=none", "did you mean '--passes'"},
           {"opt --rule my.rules m.onnx", "did you mean '--rules'"},
           {"opt m.onnx -verify", "did you mean '--verify'"},
           {"run m.onnx --dump k", "did you mean '--dump-kernels'"},
           {"run m.onnx --repeat 3", "it is a flag of: nom bench"},
           {"optimize m.onnx", "did you mean 'opt'"},
           {"version", "did you mean '--version'"}}) {
    const Outcome done = folder.run("nom " + each.first);
    CHECK(done.status == 2);
    CHECK_HAS(done.err, each.second);
  }
}

}  // namespace
}  // namespace nom::test
