// Arithmetic on axes and sizes that meta functions and kernels must agree on.
#include <algorithm>
#include <numeric>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::repr {

Ints axisRange(std::int64_t first, std::int64_t end) {
  Ints axes(static_cast<std::size_t>(std::max<std::int64_t>(end - first, 0)));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

std::size_t wrapAxis(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<std::size_t>(axis < 0 ? axis + count : axis);
}

std::vector<bool> axisMask(std::span<const std::int64_t> axes, std::size_t rank) {
  std::vector<bool> mask(rank);
  for (const std::int64_t axis : axes) {
    if (mask[wrapAxis(axis, rank)])
      fail("axis {} is listed twice in {}", axis, nom::toString(axes));
    mask[wrapAxis(axis, rank)] = true;
  }
  return mask;
}

Ints permutationOf(const NeuralNetOperator& op, std::size_t rank) {
  Ints sorted(rank);
  std::iota(sorted.begin(), sorted.end(), 0);
  if (!op.hasAttribute("perm")) return {sorted.rbegin(), sorted.rend()};
  const Ints& perm = op.getInts("perm");
  if (perm.size() != rank || !std::ranges::is_permutation(perm, sorted)) {
    fail("{} is no permutation of {} axes", nom::toString(perm), rank);
  }
  return perm;
}

std::vector<bool> reducedAxes(const NeuralNetOperator& op, const Ints& axes, std::size_t rank) {
  std::vector<bool> mask(rank, axes.empty() && op.getInt("noop_with_empty_axes") == 0);
  for (const std::int64_t axis : axes) mask[wrapAxis(axis, rank)] = true;
  return mask;
}

SliceRange clampSlice(std::int64_t size, std::int64_t start, std::int64_t end, std::int64_t step) {
  if (step == 0) fail("a step cannot be 0");
  if (size == 0) return {};
  // Clamping comes first: ends at the limits of int64 are common, and would overflow.
  if (start < 0) start += size;
  if (end < 0) end += size;
  step = std::clamp(step, -size, size);
  if (step > 0) {
    start = std::clamp<std::int64_t>(start, 0, size);
    end = std::clamp<std::int64_t>(end, 0, size);
    return {start, end > start ? (end - start - 1) / step + 1 : 0};
  }
  start = std::clamp<std::int64_t>(start, 0, size - 1);
  end = std::clamp<std::int64_t>(end, -1, size - 1);
  return {start, start > end ? (start - end - 1) / -step + 1 : 0};
}

Ints evenParts(std::int64_t size, std::size_t parts) {
  const auto count = static_cast<std::int64_t>(parts);
  const std::int64_t each = size / count + (size % count > 0 ? 1 : 0);
  if (each * (count - 1) > size) fail("cannot split {} into {} parts", size, parts);
  Ints sizes(parts, each);
  sizes.back() = size - each * (count - 1);
  return sizes;
}

Ints sequenceParts(std::int64_t size, const TensorData* split) {
  Ints sizes;
  std::int64_t left = size;
  if (split && split->rank() > 0) {
    sizes = split->toInts();
    for (const std::int64_t each : sizes) left = each < 0 || each > left ? -1 : left - each;
  } else {
    const std::int64_t each = split ? split->intAt(0) : 1;
    for (; each > 0 && left > 0; left -= sizes.back()) sizes.push_back(std::min(each, left));
  }
  if (left != 0)
    fail("cannot split {} into parts of {}", size, split ? elementsToString(*split) : "1");
  return sizes;
}

}  // namespace nom::repr
