// Statements that are tried at one operator, and not run to a fixpoint.
#pragma once

#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

/// Has the edit replace `op` by the rule's result, if the rule matches there.
void rewriteAt(const RuleDef& rule, repr::Edit& edit, repr::NodeRef op);

/// Why no `allow` statement of the set accepts the operator, or "" if one does.
std::string whyNotAllowed(const RuleSet& rules, const repr::NNModule& module, repr::NodeRef op);

}  // namespace nom::rules::detail
