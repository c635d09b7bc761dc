#include "Cleaning.h"

#include <algorithm>
#include <ranges>

#include "BuiltInRules.h"
#include "MergeDuplicates.h"
#include "Structure.h"
#include "nomnigraph/Transformations/Passes.h"

namespace nom::transforms {

using namespace repr;

namespace {

void sweepDeadOps(Rewriter& rw) {
  const auto isLive = [&](NodeRef value) { return rw.useCount(value) > 0; };
  const std::vector<NodeRef> ops = rw.opsInOrder();
  // Consumers go first, so one sweep clears a whole dead chain.
  for (const NodeRef op : ops | std::views::reverse) {
    if (!nn::hasTrait(op, Trait::Effectful) && std::ranges::none_of(nn::getOutputs(op), isLive))
      rw.eraseOp(op);
  }
  rw.eraseUnusedConstants();
}

Pass deadCode() { return {"dead_code", "erases what no output depends on", sweepDeadOps}; }

}  // namespace

void eraseDeadOps(Rewriter& rw) { deadCode()(rw); }

std::vector<rules::StatementInfo> cleaningSteps() {
  std::vector<rules::StatementInfo> steps;
  for (const Pass& pass :
       {deadCode(), foldConstants(Folding::ForFile), takeKnownBranches(), mergeDuplicates()})
    steps.push_back(pass.info());
  std::ranges::copy(noOpRules().rules(), std::back_inserter(steps));
  return steps;
}

void clean(Rewriter& rw, Folding folding, std::size_t limit) {
  eraseDeadOps(rw);
  for (bool again = true; again;) {
    foldConstants(folding, limit)(rw);
    // Folding goes in order and leaves nothing for itself; the others may uncover more.
    const std::size_t before = rw.steps();
    takeKnownBranches()(rw);
    rules::applyRules(rw, noOpRules());
    mergeDuplicates()(rw);
    again = rw.steps() != before;
  }
}

}  // namespace nom::transforms
