// Rules whose pattern is text, and whose result is a function in a language that hosts the library.
#pragma once

#include <string>
#include <vector>

#include "nomnigraph/Internal/Bindings.h"
#include "nomnigraph/Transformations/Patterns.h"

namespace nom::rules::detail {

struct HostedRule {
  StatementInfo info;
  /// What stands before `=>`, with any `where`; and what stands after `if`, or "".
  std::string pattern, condition;
  /// May be empty. It is asked once the condition holds.
  Rule::Guard guard;
  std::string guardName;
  Rule::Result build;
};

/// Returns the names that the pattern binds, in the order of a match's slots. Throws for a mistake.
std::vector<Variable> addHostedRule(RuleSet& set, const HostedRule& hosted);

}  // namespace nom::rules::detail
