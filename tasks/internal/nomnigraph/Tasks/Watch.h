// Tracing and verifying the pipelines of one task.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "nomnigraph/Converters/Trace.h"
#include "nomnigraph/Runtime/Executable.h"
#include "nomnigraph/Tasks/Account.h"
#include "nomnigraph/Transformations/Verify.h"

namespace nom::tasks {

struct WatchOptions {
  bool verifies = false, allowsUnchecked = false;
  /// Empty for no trace.
  std::string traceFolder, title;
  int tracedSteps = 5;
  /// The inputs to verify on; without any, they are made up.
  Feeds data;
};

class Watch {
 public:
  Watch(Account& to, WatchOptions options);

  bool verifies() const { return options_.verifies; }
  const Feeds& data() const { return options_.data; }
  /// Null unless there is to be one.
  converters::Trace* trace() { return trace_.get(); }

  /// Runs the pipeline, and writes the trace. `module` must outlive the call of `verify`. Steps
  /// that are not meant to keep results are not verified.
  repr::Report run(const transforms::Pipeline& pipeline, repr::NNModule& module,
                   bool keepsResults = true);
  /// Throws if a step was wrong or could not be tested, or if `executable` gives other results.
  void verify(const Executable* executable = nullptr);
  void reportVerification() const;

  Account& account;
  /// The user's own passes, which the trace lists even if they do nothing.
  std::vector<transforms::Pass> ownPasses;

 private:
  void describeSteps(const transforms::Pipeline& pipeline);
  void saveTrace() const;

  WatchOptions options_;
  std::unique_ptr<converters::Trace> trace_;
  std::optional<transforms::Verifier> verifier_;
  transforms::Verification verification_;
};

}  // namespace nom::tasks
