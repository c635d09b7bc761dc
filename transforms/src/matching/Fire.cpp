#include "Fire.h"

#include "language/Expression.h"
#include "language/Instantiate.h"

namespace nom::rules::detail {

using namespace repr;

bool guardHolds(const Matcher& matcher) {
  const Rule& rule = matcher.rule();
  return rule.guard.empty() || holds(rule.guard.front(), matcher.bindings());
}

bool replaceMatch(Rewriter& rw, const Matcher& matcher) {
  const Rule& rule = matcher.rule();
  const std::vector<NodeRef>& roots = matcher.roots();
  // The outermost root: what is built there, the others can see.
  NodeRef at = nn::getProducer(roots.front());
  for (const NodeRef root : std::span(roots).subspan(1)) {
    if (nn::getDefiningBlock(root)->depth() < nn::get<Instruction>(at)->getBlock()->depth())
      at = nn::getProducer(root);
  }
  return rw.apply(rule.info.name, at, [&](Edit& edit) {
    const std::vector<NodeRef> results = instantiate(rule.results, matcher.bindings(), edit, roots);
    for (std::size_t index = 0; index < results.size(); ++index)
      edit.replace(roots[index], results[index]);
  });
}

}  // namespace nom::rules::detail
