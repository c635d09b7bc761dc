// From a match to a step.
#pragma once

#include "nomnigraph/Internal/Matcher.h"

namespace nom::rules::detail {

bool guardHolds(const Matcher& matcher);
/// What the guard wants, and what it found.
Texts whyGuardFails(const Matcher& matcher);
/// Replaces the roots of the current match by the rule's results. False if that was refused.
bool replaceMatch(repr::Rewriter& rw, const Matcher& matcher);

}  // namespace nom::rules::detail
