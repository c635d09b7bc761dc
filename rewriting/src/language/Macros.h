// Writing out what `pattern` and `let` have named.
#pragma once

#include "Source.h"
#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

/// A mark for the copies of one term. No two calls give the same.
std::size_t newSharing();

/// Replaces each call of a `pattern` by its body. The body's own names are new in each place.
void expandPatterns(Term& term, const RuleSet& known, const Source& source);

/// `name = meaning`, as after `let`.
struct Shorthand {
  Term name, meaning;
};

/// Writes the shorthands out in `terms`. Each may use those before it. With `builtOnce`, all the
/// copies of one stand for one value, and one that is never used is an error.
void expandShorthands(std::vector<Shorthand> shorthands, const std::vector<Term*>& terms,
                      bool builtOnce, const Source& source);

}  // namespace nom::rules::detail
