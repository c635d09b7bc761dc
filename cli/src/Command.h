// What a command is, and what it is given to talk with.
#pragma once

#include <fmt/core.h>

#include <chrono>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "Json.h"
#include "Progress.h"
#include "nomnigraph/Cli/Main.h"

namespace nom::cli {

/// A mistake on the command line itself: exit status 2.
class UsageError : public Error {
 public:
  using Error::Error;
};

struct Flag {
  /// "-o,--output"; without dashes, a positional argument.
  std::string names;
  std::variant<bool*, int*, std::string*, std::vector<std::string>*> target;
  /// What stands for the value in the help, such as "FILE".
  std::string valueName;
  std::string help;
  std::vector<std::string> choices;
  /// Of a number.
  int least = 1;
  bool isRequired = false;
};

enum class Colour : char { Red = '1', Green = '2', Yellow = '3' };

/// Uses colour only on a terminal, and not if NO_COLOR is set.
class Console {
 public:
  explicit Console(const Extensions& added) : extensions(added) {}

  /// A line of the report on standard output. With `--json` there is none: `json` is printed.
  template <typename... Args>
  void print(fmt::format_string<Args...> format, Args&&... args) {
    if (!wantsJson) write(fmt::format(format, std::forward<Args>(args)...) + "\n");
  }
  /// A line of the report that starts with a word in colour.
  void printVerdict(Colour colour, std::string_view word, std::string_view rest);
  void write(std::string_view text);
  /// A line on standard error.
  void notice(std::string_view text, Colour colour = Colour::Yellow);
  /// Returns why standard output could not be written, or 0. A closed pipe is no failure.
  int finishOutput();

  const Extensions& extensions;
  /// The command that `nom reduce` runs, word for word.
  std::vector<std::string> afterDashes;
  bool wantsJson = false;
  Json json;
  Progress progress;

 private:
  void put(const std::string& text);

  int outputError_ = 0;
};

class Command {
 public:
  struct Description {
    std::string name, summary, examples;
    std::vector<Flag> flags;
  };

  virtual ~Command() = default;
  /// The flags point into this object.
  virtual Description describe() = 0;
  /// Fails by throwing.
  virtual void run(Console& console) = 0;
};

std::unique_ptr<Command> optCommand();
std::unique_ptr<Command> gradCommand();
std::unique_ptr<Command> runCommand();
std::unique_ptr<Command> benchCommand();
std::unique_ptr<Command> dotCommand();
std::unique_ptr<Command> checkCommand();
std::unique_ptr<Command> infoCommand();
std::unique_ptr<Command> partitionCommand();
std::unique_ptr<Command> editCommand();
std::unique_ptr<Command> compareCommand();
std::unique_ptr<Command> reduceCommand();

class Stopwatch {
 public:
  double milliseconds() const {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start_)
        .count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace nom::cli
