// A pipeline: a list of named passes that run in order on one module.
//
// `optimizePipeline`, `gradientPipeline` and `compilePipeline` give those of nom's commands.
//
//   Pipeline pipeline = optimizePipeline({});
//   pipeline.insertAfter("clean", {"mine", "what it does", myPass});
//   pipeline.leaveOut("fold_constants");
//   pipeline.run(module);
//
// A pipeline may run many times, but on one thread at a time.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {

/// A named function that changes a module through a Rewriter.
struct Pass {
  std::string name;
  std::string summary;
  std::function<void(repr::Rewriter&)> run;
  /// The passes after it rely on it, so it cannot be left out.
  bool isRequired = false;

  /// Runs it under its name, unless that is skipped.
  void operator()(repr::Rewriter& rw) const { rw.runPass(name, run); }
  rules::StatementInfo info() const { return {name, "C++", summary}; }
};

struct Pipeline {
  std::vector<Pass> passes;
  /// The user's rules, which some of the passes apply.
  rules::RuleSet rules;
  /// The built-in steps that the passes can make: text rules, and parts that are written in C++.
  std::function<std::vector<rules::StatementInfo>()> builtInSteps = [] {
    return std::vector<rules::StatementInfo>();
  };
  /// The passes and steps that are left out.
  std::vector<std::string> skipped;
  /// Whether every step claims to keep results bit for bit.
  bool isExact = false;
  /// Called with the name of each pass that has ended.
  std::function<void(std::string_view)> afterPass;

  // These throw, with the nearest name, for a name that nothing has.

  void insertBefore(std::string_view name, Pass pass);
  void insertAfter(std::string_view name, Pass pass);
  /// Takes a pass, a built-in step, or one of the user's statements.
  void leaveOut(const std::string& name);

  void run(repr::Rewriter& rw) const;
  /// With a Rewriter of its own. Returns how often each step was made.
  repr::Report run(repr::NNModule& module) const;
};

/// Runs a pipeline on the module that a call has made for it. This is where a program changes that
/// pipeline, or listens to its steps.
using Runner = std::function<void(Pipeline&, repr::NNModule&)>;

}  // namespace nom::transforms
