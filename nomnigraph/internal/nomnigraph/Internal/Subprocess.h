// Running another program, without a shell.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace nom {

struct Finished {
  /// The `errno` with which it could not be started, or 0.
  int startError = 0;
  bool timedOut = false;
  /// As `waitpid` gives it.
  int status = 0;
  std::string out, err;
};

/// The program is looked for on the PATH. At the time limit, or on an interrupt that is being held
/// back, it is killed. With `killsChildren` it gets a process group, and all in that go with it.
Finished runProgram(std::vector<std::string> arguments, std::string_view input,
                    std::chrono::milliseconds timeLimit, bool killsChildren = false);

}  // namespace nom
