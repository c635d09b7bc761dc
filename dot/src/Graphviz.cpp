#include "Graphviz.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <thread>

#include "nomnigraph/Converters/Pictures.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"

namespace nom::converters {
namespace {

/// A nameless file. Unlike a pipe, it never makes either side wait for the other.
class Scratch {
 public:
  explicit Scratch(std::string_view content = "") : file_(std::tmpfile(), std::fclose) {
    if (!file_ || std::fwrite(content.data(), 1, content.size(), file_.get()) != content.size() ||
        std::fseek(file_.get(), 0, SEEK_SET) != 0) {
      fail("cannot write a temporary file for Graphviz: {}",
           std::generic_category().message(errno));
    }
  }

  int descriptor() const { return ::fileno(file_.get()); }

  std::string read() const {
    std::string content;
    std::array<char, 1 << 16> chunk{};
    for (ssize_t count = 0;
         (count = ::pread(descriptor(), chunk.data(), chunk.size(), std::ssize(content))) > 0;) {
      content.append(chunk.data(), static_cast<std::size_t>(count));
    }
    return content;
  }

 private:
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

pid_t start(std::string format, const std::array<Scratch, 3>& streams, std::string_view advice) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int stream = 0; const Scratch& file : streams)
    ::posix_spawn_file_actions_adddup2(&actions, file.descriptor(), stream++);
  std::string program = "dot";
  format.insert(0, "-T");
  const std::array<char*, 3> arguments{program.data(), format.data(), nullptr};
  pid_t process = 0;
  const int error =
      ::posix_spawnp(&process, program.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) fail("Graphviz's `dot` is not installed; install Graphviz{}", advice);
  if (error != 0) fail("cannot start Graphviz's `dot`: {}", std::generic_category().message(error));
  return process;
}

}  // namespace

std::string render(std::string_view dot, const std::string& format,
                   std::chrono::milliseconds timeLimit, std::string_view advice) {
  const std::array streams{Scratch(dot), Scratch(), Scratch()};
  const pid_t process = start(format, streams, advice);
  const auto deadline = std::chrono::steady_clock::now() + timeLimit;
  int status = 0;
  while (::waitpid(process, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      ::kill(process, SIGKILL);
      ::waitpid(process, &status, 0);
      fail(
          "Graphviz had not laid the graph out after {:g} s; draw less of it with --around or "
          "--collapse, raise --time-limit, or write a .dot file",
          static_cast<double>(timeLimit.count()) / 1000);
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  std::string picture = streams[1].read();
  if (status != 0 || picture.empty()) fail("Graphviz failed: {}", streams[2].read().substr(0, 500));
  return picture;
}

void savePicture(std::string_view dot, const std::filesystem::path& path,
                 std::chrono::milliseconds timeLimit) {
  const std::string extension = path.extension().string();
  if (extension == ".dot" || extension == ".gv") return writeFile(path, dot);
  if (extension != ".svg" && extension != ".png" && extension != ".pdf") {
    fail("cannot tell what format to write {} in; end its name with .dot, .svg, .png or .pdf",
         path.string());
  }
  AtomicFile file(path);
  file.write(render(dot, extension.substr(1), timeLimit, ", or write a .dot file"));
  file.commit();
}

}  // namespace nom::converters
