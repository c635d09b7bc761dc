// Fitting a model to the `allow` statements of a rules file, and gathering what they accept.
#pragma once

#include "nomnigraph/Transformations/Pipeline.h"

namespace nom::transforms {

/// Rewrites until the statements accept every operator: by the set's own rules, the built-in
/// lowerings and bodies. Throws, listing each operator that is left, and a rule to complete.
void fitToTarget(repr::Rewriter& rw, const rules::RuleSet& target);
/// `pass`, but for the steps that would make an operator which the statements do not accept.
Pass keptWithin(Pass pass, const rules::RuleSet& target);

/// The domain of the functions that `partition` makes.
inline constexpr std::string_view kRegionDomain = "nom.region";

/// The largest regions of accepted operators, each in order. No two that touch could be one
/// without a cycle. The blocks of an operator that is not accepted have regions of their own.
std::vector<std::vector<repr::NodeRef>> findRegions(const repr::NNModule& module,
                                                    const rules::RuleSet& target);
std::vector<std::vector<repr::NodeRef>> findRegions(
    const repr::NNModule& module, const std::function<bool(repr::NodeRef op)>& accepts);

struct Region {
  /// That of its function.
  std::string name;
  /// The region as a model of its own, which shares its weights. Its inputs and outputs have the
  /// names that those values have in the whole.
  repr::NNModule model;
};

/// Replaces each region by one call of a function.
std::vector<Region> partition(repr::Rewriter& rw, const rules::RuleSet& target);

}  // namespace nom::transforms
