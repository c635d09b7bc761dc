#include "Clean.h"

#include <algorithm>
#include <ranges>

namespace nom::transforms {

using namespace repr;

void eraseDeadOps(Rewriter& rw) {
  const auto isLive = [&](NodeRef value) { return rw.useCount(value) > 0; };
  rw.runPass(kDeadCode, [&](Rewriter& /*same*/) {
    const std::vector<NodeRef> ops = rw.opsInOrder();
    // Consumers go first, so one sweep clears a whole dead chain.
    for (const NodeRef op : ops | std::views::reverse) {
      if (!nn::hasTrait(op, Trait::Effectful) && std::ranges::none_of(nn::getOutputs(op), isLive))
        rw.eraseOp(op);
    }
    rw.eraseUnusedConstants();
  });
}

void clean(Rewriter& rw, Folding folding) {
  eraseDeadOps(rw);
  for (bool again = true; again;) {
    foldConstants(rw, folding);
    // Folding goes in order and leaves nothing for itself; the others may uncover more.
    const std::size_t before = rw.steps();
    rw.runPass(kKnownBranches, takeKnownBranches);
    rules::applyRules(rw, noOpRules());
    mergeDuplicates(rw);
    again = rw.steps() != before;
  }
}

}  // namespace nom::transforms
