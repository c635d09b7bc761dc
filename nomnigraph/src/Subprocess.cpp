#include "nomnigraph/Internal/Subprocess.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <memory>
#include <system_error>
#include <thread>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Interrupts.h"

namespace nom {
namespace {

/// A nameless file. Unlike a pipe, it never makes either side wait for the other.
class Scratch {
 public:
  explicit Scratch(std::string_view content = "") : file_(std::tmpfile(), std::fclose) {
    if (!file_ || std::fwrite(content.data(), 1, content.size(), file_.get()) != content.size() ||
        std::fseek(file_.get(), 0, SEEK_SET) != 0) {
      fail("cannot write a temporary file: {}", std::generic_category().message(errno));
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

int spawn(pid_t& process, std::vector<std::string>& arguments,
          const std::array<Scratch, 3>& streams, bool hasGroup) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int stream = 0; const Scratch& file : streams)
    ::posix_spawn_file_actions_adddup2(&actions, file.descriptor(), stream++);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  if (hasGroup) ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<char*> pointers(arguments.size() + 1);
  for (std::size_t index = 0; index < arguments.size(); ++index)
    pointers[index] = arguments[index].data();
  const int error = ::posix_spawnp(&process, arguments.at(0).c_str(), &actions, &attributes,
                                   pointers.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  return error;
}

}  // namespace

Finished runProgram(std::vector<std::string> arguments, std::string_view input,
                    std::chrono::milliseconds timeLimit, bool killsChildren) {
  const std::array streams{Scratch(input), Scratch(), Scratch()};
  pid_t process = 0;
  Finished finished{spawn(process, arguments, streams, killsChildren)};
  const auto deadline = std::chrono::steady_clock::now() + timeLimit;
  const auto stop = [&] {
    ::kill(killsChildren ? -process : process, SIGKILL);
    ::waitpid(process, &finished.status, 0);
  };
  while (finished.startError == 0 && ::waitpid(process, &finished.status, WNOHANG) == 0) {
    finished.timedOut = std::chrono::steady_clock::now() > deadline;
    if (finished.timedOut || isInterrupted()) {
      stop();
      break;
    }
    try {
      Overseer::checkpoint();
    } catch (...) {
      stop();
      throw;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  finished.out = streams[1].read();
  finished.err = streams[2].read();
  return finished;
}

}  // namespace nom
