// What a command is, and what it is given to talk with.
#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "Progress.h"
#include "nomnigraph/Cli/Main.h"
#include "nomnigraph/Tasks/Account.h"

namespace nom::cli {

using tasks::Colour;
using tasks::Json;
/// A mistake on the command line itself: exit status 2.
using tasks::UsageError;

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

/// Uses colour only on a terminal, and not if NO_COLOR is set.
class Console final : public tasks::Account {
 public:
  explicit Console(const Extensions& added) : extensions(added) {}

  /// The report goes to standard output. With `--json` there is none: `json` is printed.
  void printVerdict(Colour colour, std::string_view word, std::string_view rest) override;
  void write(std::string_view text);
  /// A line on standard error.
  void notice(std::string_view text) override { complain(text, Colour::Yellow); }
  void complain(std::string_view text, Colour colour);
  void doing(std::string what) override { progress_.show(std::move(what)); }
  /// Returns why standard output could not be written, or 0. A closed pipe is no failure.
  int finishOutput();

  const Extensions& extensions;
  /// The command that `nom reduce` runs, word for word.
  std::vector<std::string> afterDashes;
  bool wantsJson = false;

 private:
  void printLine(const std::string& line) override;
  void put(const std::string& text);

  Progress progress_;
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

}  // namespace nom::cli
