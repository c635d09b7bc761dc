#include <algorithm>
#include <unordered_set>

#include "Part.h"
#include "nomnigraph/Transformations/Edit.h"

namespace nom::transforms {

using namespace repr;

NNModule reduced(const NNModule& module, const std::function<bool(const NNModule&)>& stillFails) {
  const NNModule whole = module.copy();
  nameAllValues(whole);
  const std::vector<NodeRef> open = completeTypes(whole, valuesOfBody(whole));
  const std::unordered_set<NodeRef> untyped(open.begin(), open.end());
  std::vector<NodeRef> kept = whole.body().operators();
  std::erase_if(kept, [](NodeRef op) { return nn::hasTrait(op, Trait::Internal); });
  NNModule smallest = module.copy();

  const auto tryWithout = [&](std::size_t first, std::size_t end) {
    std::vector<NodeRef> ops = kept;
    ops.erase(ops.begin() + static_cast<std::ptrdiff_t>(first),
              ops.begin() + static_cast<std::ptrdiff_t>(end));
    const Part part(std::move(ops));
    const auto isUntyped = [&](NodeRef value) {
      return untyped.contains(value) && !nn::isReturnedBy(value, whole.body());
    };
    if (part.outputs.empty() || std::ranges::any_of(part.inputs, isUntyped) ||
        std::ranges::any_of(part.outputs, isUntyped))
      return false;
    NNModule candidate = part.model(whole);
    if (!stillFails(candidate)) return false;
    kept = part.ops;
    smallest = std::move(candidate);
    return true;
  };
  // Stretches that halve in length, from the end: what follows a fault is seldom part of it.
  for (std::size_t length = (kept.size() + 1) / 2; length > 0;) {
    bool hasShrunk = false;
    for (std::size_t end = kept.size(); end > 0; end -= std::min(length, end))
      hasShrunk = tryWithout(end - std::min(length, end), end) || hasShrunk;
    length = length > 1 ? (length + 1) / 2 : hasShrunk ? 1 : 0;
  }
  return smallest;
}

}  // namespace nom::transforms
