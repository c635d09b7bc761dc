// Walks back from a value, and offers each earlier value that it is a function of.
#pragma once

#include "Meaning.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::rules::meaning {

/// Gets the data, and the operators that lead from it to the root. Returns whether to go on.
using RegionVisitor = FunctionRef<bool(repr::NodeRef input, const std::vector<repr::NodeRef>& ops)>;

/// Visits the regions that end in `root` and could mean the pattern, the smallest first. It takes
/// a bounded number of steps. Returns the values at which it had to stop, if they are several and
/// the operators up to them were of the right families.
std::vector<repr::NodeRef> forEachRegion(repr::NodeRef root, const detail::Meaning& pattern,
                                         RegionVisitor visit);

}  // namespace nom::rules::meaning
