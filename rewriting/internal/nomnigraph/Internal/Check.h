// The search for a counter-example among made-up cases.
#pragma once

#include <chrono>
#include <memory>

#include "nomnigraph/Internal/Schedule.h"
#include "nomnigraph/Internal/Specimen.h"
#include "nomnigraph/Internal/Term.h"
#include "nomnigraph/Transformations/Verdict.h"

namespace nom::rules::detail {

/// Changes a module, and returns the back end that is to run it. Throws if it does not apply.
using Change = FunctionRef<std::unique_ptr<kernels::Backend>(repr::NNModule&)>;

/// Tries the change on about `cases` modules in the shape of the rule's pattern.
Verdict checkChange(const RuleDef& rule, bool isExact, std::size_t cases, Change change);

Verdict checkRule(const RuleDef& rule, std::size_t cases);
/// What the rule does wrong at a specimen's first output, if anything. Throws if it does not fire.
std::optional<std::string> counterExample(const RuleDef& rule, const Specimen& specimen);

/// As `prove` does.
std::vector<Verdict> proveRules(const RuleSet& rules, std::chrono::duration<double> limit);

}  // namespace nom::rules::detail
