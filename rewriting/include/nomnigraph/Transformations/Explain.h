// Why a rule does not match: the places where it comes closest, and what stops it there.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Transformations/Rules.h"

namespace nom::rules {

/// The places that miss in the same way.
struct NearMiss {
  struct Place {
    /// The operator at the pattern's root, and the node that stopped the match.
    repr::NodeRef root, node;
    std::string found;
    /// A second difference, if the match would still fail without the first.
    std::string also;
    /// The operators that do match their part of the pattern.
    std::vector<repr::NodeRef> matched;
    /// The operator at fault: `node`, the one that reads it, or the one that a guard is about.
    repr::NodeRef culprit;
  };

  /// "operator", "operands", "value", "constant", "attribute", "guard", "shape", "cycle", "scope",
  /// "opset" or "result"; "none" where the rule would fire if it were applied.
  std::string cause;
  std::string wanted;
  std::vector<Place> places;
};

/// The closest first. Rules are tried on the module, but it is left as it was. Applying rules does
/// none of this work. Throws if there is no rule of that name.
std::vector<NearMiss> explain(repr::NNModule& module, const RuleSet& rules, std::string_view name);

}  // namespace nom::rules
