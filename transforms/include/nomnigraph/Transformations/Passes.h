// Passes, and the pipeline of `nom opt`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "nomnigraph/Transformations/Rules.h"

namespace nom::transforms {



/// A named function that changes a module through a Rewriter.
struct Pass {
  std::string name;
  std::string summary;
  std::function<void(repr::Rewriter&)> run;
};

struct OptimizeOptions {
  /// The user's rules: the pass "rules".
  rules::RuleSet rules;
  /// The user's passes. By default they run after the user's rules.
  std::vector<Pass> extraPasses;
  /// The passes to run, by name; "none" for none. Empty: "clean", "rules", the user's, "simplify".
  std::vector<std::string> passes;
  /// Passes and rules to leave out.
  std::vector<std::string> skip;
  /// Only rewrites that keep results bit for bit on any runtime.
  bool exact = false;
  /// Called with the name of each pass that has ended.
  std::function<void(std::string_view)> afterPass;
};

/// What `nom opt` does. Throws before it changes anything if `passes` or `skip` has a name that nothing has.
void optimize(repr::Rewriter& rw, const OptimizeOptions& options);
repr::Report optimize(repr::NNModule& module, const OptimizeOptions& options = {});

/// Every pass that `options` could name, in the default order. They refer to `options`.
std::vector<Pass> availablePasses(const OptimizeOptions& options);
/// The steps that the built-in passes make: their text rules, and those written in C++.
std::vector<rules::StatementInfo> builtInSteps();
/// Their text rules: first those of "clean". The sets live as long as the program.
std::vector<const rules::RuleSet*> builtInRuleSets();

/// Erases operators that have no effect and no live result, and constants that nothing uses.
void eraseDeadOps(repr::Rewriter& rw);

}  // namespace nom::transforms
