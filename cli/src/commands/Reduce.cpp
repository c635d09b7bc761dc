#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "Inputs.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Interrupts.h"
#include "nomnigraph/Internal/Subprocess.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Edit.h"

namespace nom::cli {
namespace {

namespace fs = std::filesystem;
using tasks::countOperators;
using tasks::totalOf;

/// A model in a folder of its own. Ctrl-C waits until that is gone again.
class Candidate {
 public:
  Candidate() : folder_((fs::temp_directory_path() / "nom-reduce-XXXXXX").string()) {
    if (!::mkdtemp(folder_.data()))
      fail("cannot make {}: {}", folder_, std::generic_category().message(errno));
  }
  Candidate(const Candidate&) = delete;
  Candidate& operator=(const Candidate&) = delete;
  ~Candidate() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }

  std::string path() const { return folder_ + "/candidate.onnx"; }

 private:
  InterruptHold hold_;
  std::string folder_;
};

/// The last line, without the numbers, paths and quoted names that change as a model shrinks.
std::string gistOf(std::string_view text) {
  text = text.substr(0, text.find_last_not_of("\r\n ") + 1);
  const std::string_view line = text.substr(text.rfind('\n') + 1);
  std::string gist;
  for (std::string& word : splitAt(' ', line)) {
    if (word.find_first_of("0123456789/'\"") == std::string::npos) gist += word + " ";
  }
  return gist;
}

std::string endOf(const Finished& run) {
  if (run.timedOut) return "runs out of time";
  return WIFSIGNALED(run.status) ? fmt::format("dies of signal {}", WTERMSIG(run.status))
                                 : fmt::format("exits with {}", WEXITSTATUS(run.status));
}

class ReduceCommand final : public Command {
 public:
  Description describe() override {
    return {"reduce",
            "Shrink a model for as long as a command still fails on it",
            "  nom reduce model.onnx -o small.onnx -- python load_in_my_runtime.py {}\n"
            "  nom reduce model.onnx -o small.onnx --message 'not implemented' -- ./convert {}",
            {modelFlag(input_),
             {.names = "-o,--output",
              .target = &output_,
              .valueName = "OUT",
              .help = "Where the smallest model so far is kept",
              .isRequired = true},
             {"--message", &message_, "TEXT", "The failure is the same if the command prints this"},
             {"--time-limit", &seconds_, "SECONDS",
              "When to stop one run of the command; the default is 60"}}};
  }

  void run(Console& console) override {
    const std::vector<std::string>& command = console.afterDashes;
    if (std::ranges::none_of(
            command, [](const std::string& word) { return word.find("{}") != std::string::npos; }))
      throw UsageError(
          "end with the command, in which {} stands for the model: nom reduce IN -o OUT -- COMMAND "
          "{}");
    const repr::NNModule module = readOnnxForm(input_, console);
    if (std::error_code error; fs::equivalent(input_, output_, error))
      throw UsageError("OUT must be another file than IN, which would be lost");
    const Finished original = runOn(module, command);
    if (original.status == 0)
      fail("the command does not fail on {}, so there is nothing to reduce", input_);
    if (!saysMessage(original))
      fail("on {} the command {}, but does not print '{}'", input_, endOf(original), message_);
    const std::size_t before = totalOf(countOperators(module));
    std::size_t left = before;
    const repr::NNModule smallest =
        transforms::reduced(module, [&](const repr::NNModule& candidate) {
          console.doing(fmt::format("run {}: {} of {} operators are left", runs_, left, before));
          const Finished done = runOn(candidate, command);
          if (endOf(done) != endOf(original) ||
              !(message_.empty() ? gistOf(done.err) == gistOf(original.err) : saysMessage(done)))
            return false;
          writeModel(candidate, output_, console);
          left = totalOf(countOperators(candidate));
          return true;
        });
    if (left == before) writeModel(smallest, output_, console);
    console.json.set("before", before)
        .set("after", tasks::toJson(countOperators(smallest)))
        .set("runs", runs_);
    console.print("The command {} on {} of the {} operators, after {}:", endOf(original), left,
                  before, plural(runs_, "run"));
    for (const auto& [name, count] : countOperators(smallest))
      console.print("{:>8}  {}", count, name);
  }

 private:
  bool saysMessage(const Finished& done) const {
    return done.err.find(message_) != std::string::npos ||
           done.out.find(message_) != std::string::npos;
  }

  Finished runOn(const repr::NNModule& module, std::vector<std::string> command) {
    const Candidate candidate;
    converters::saveModel(module, candidate.path());
    for (std::string& word : command) {
      for (std::size_t at = 0; (at = word.find("{}", at)) != std::string::npos;
           at += candidate.path().size())
        word.replace(at, 2, candidate.path());
    }
    Finished done = runProgram(command, "", std::chrono::seconds(seconds_), true);
    if (done.startError != 0)
      fail("cannot start '{}': {}", command.front(),
           std::generic_category().message(done.startError));
    ++runs_;
    return done;
  }

  std::string input_, output_, message_;
  int seconds_ = 60;
  std::size_t runs_ = 0;
};

}  // namespace

std::unique_ptr<Command> reduceCommand() { return std::make_unique<ReduceCommand>(); }

}  // namespace nom::cli
