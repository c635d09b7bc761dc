// Resolving whole statements, and adding them to a set.
#pragma once

#include "Parser.h"

namespace nom::rules::detail {

void addRule(RuleSet& set, ParsedRule parsed, const Source& source);
void addPattern(RuleSet& set, ParsedPattern parsed, const Source& source);
void addAllowance(RuleSet& set, const RuleDef& parsed, const Source& source);
void addDefinition(RuleSet& set, ParsedDefinition parsed, const Source& source);
void addGradient(RuleSet& set, Gradient parsed, const Source& source);

}  // namespace nom::rules::detail
