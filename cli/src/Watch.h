// The flags that every command with a pipeline has: --list, --skip, --trace and --verify.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "Command.h"
#include "nomnigraph/Converters/Trace.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Transformations/Verify.h"

namespace nom::cli {

std::vector<std::string> splitAt(char separator, std::string_view text);

class Watch {
 public:
  /// A command's own flags, and then these.
  std::vector<Flag> after(std::vector<Flag> flags);
  std::vector<std::string> skipped() const;
  bool verifies() const { return verify_; }

  /// Lists the pipeline and returns false if that is all that was asked for.
  bool start(Console& console, const transforms::Pipeline& pipeline, const std::string& model);
  /// Null unless there is to be one.
  converters::Trace* trace() { return trace_.get(); }

  /// Runs the pipeline, and writes the trace. `module` must outlive the call of `verify`. Steps
  /// that are not meant to keep results are not verified.
  repr::Report run(Console& console, const transforms::Pipeline& pipeline, repr::NNModule& module,
                   const Feeds& data, bool keepsResults = true);
  /// Throws if a step was wrong or could not be tested, or if `executable` gives other results.
  void verify(Console& console, const Executable* executable = nullptr);
  void reportVerification(Console& console) const;

 private:
  void saveTrace(Console& console) const;

  std::vector<std::string> skipped_;
  std::string traceFolder_;
  int tracedSteps_ = 5;
  bool list_ = false, verify_ = false, allowsUnchecked_ = false;
  std::unique_ptr<converters::Trace> trace_;
  std::optional<transforms::Verifier> verifier_;
  transforms::Verification verification_;
};

}  // namespace nom::cli
