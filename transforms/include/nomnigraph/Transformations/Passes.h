// The pipeline of `nom opt`.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

inline constexpr std::size_t kFoldLimit = 1023;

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
  /// A result of up to this many bytes is folded even if the file grows.
  std::size_t foldLimit = kFoldLimit;
  /// The opset to raise or lower the model to, or 0.
  int opset = 0;
  /// `allow` statements that the result has to fit, and rules that help.
  std::optional<rules::RuleSet> target;
};

/// What `nom opt` does. Throws before it changes anything if `passes` or `skip` has a name that
/// nothing has.
void optimize(repr::Rewriter& rw, const OptimizeOptions& options);
repr::Report optimize(repr::NNModule& module, const OptimizeOptions& options = {});

/// The passes that `optimize` runs. Throws as that does.
Pipeline optimizePipeline(const OptimizeOptions& options = {});
/// The pass "rules" of every pipeline.
Pass userRules(const rules::RuleSet& rules, bool exact = false);

/// The text rules of the built-in passes: first those of "clean", and last the lowerings. The sets
/// live as long as the program.
std::vector<const rules::RuleSet*> builtInRuleSets();

/// What the built-in rules could still form in a module, if it had a newer opset.
struct NewerOpset {
  /// The least that has them all; 0 if there is nothing to gain.
  int opset = 0;
  std::vector<std::string> operators;
};
NewerOpset gainsOfNewerOpset(const repr::NNModule& module,
                             const std::vector<std::string>& skip = {});

/// Erases operators that have no effect and no live result, and constants that nothing uses.
void eraseDeadOps(repr::Rewriter& rw);

}  // namespace nom::transforms
