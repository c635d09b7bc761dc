// From tokens to statements whose names are not yet resolved.
#pragma once

#include <vector>

#include "Source.h"
#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

struct ParsedRule {
  RuleDef rule;
  /// Of its name.
  std::size_t offset = 0;
};

struct ParsedDefinition {
  StatementInfo info;
  /// A Call, whose labelled arguments are attributes with their defaults.
  Term head;
  std::vector<Term> results;
};

struct ParsedPattern {
  StatementInfo info;
  Term head, body;
};

struct Statements {
  std::vector<ParsedPattern> patterns;
  /// The roots of each are what it allows.
  std::vector<RuleDef> allowances;
  std::vector<ParsedRule> rules;
  std::vector<ParsedDefinition> definitions;
  std::vector<Gradient> gradients;
};

/// Without `hasResults`, rules lack their `=>` part.
Statements parseStatements(const Source& source, bool hasResults = true);

}  // namespace nom::rules::detail
