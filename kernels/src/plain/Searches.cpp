// Kernels that sort their operand, and keep what is not like something that they kept before.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

/// Positions of an axis whose slices are equal.
struct Equals {
  /// Where they are in the sorted order. The first there is the first in the tensor.
  std::int64_t start = 0, count = 0;
};

/// Sorts `order` by the slices along an axis, and returns its runs. All NaNs are one value, the
/// last.
std::vector<Equals> sortSlices(const TensorData& tensor, std::size_t axis, Shape& order,
                               const Context& context) {
  const Lanes lanes(tensor.shape(), axis);
  std::vector<Equals> runs;
  dispatchWide(tensor.dtype(), [&]<typename T>(T /*tag*/) {
    const TensorData data = castTo(tensor, dtypeOf<T>(), context);
    const T* values = data.values<T>().data();
    const auto isBefore = [&](std::int64_t i, std::int64_t j) {
      const auto isBelow = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
      for (std::int64_t lane = 0; lane < lanes.count(); ++lane) {
        const T a = values[lanes.start(lane) + i * lanes.inner],
                b = values[lanes.start(lane) + j * lanes.inner];
        if (isBelow(a, b) || isBelow(b, a)) return isBelow(a, b);
      }
      return false;
    };
    std::ranges::stable_sort(order, isBefore);
    for (std::int64_t at = 0; at < lanes.size; ++at) {
      if (at == 0 || isBefore(order[at - 1], order[at])) runs.push_back({at});
      ++runs.back().count;
    }
  });
  return runs;
}

void unique(KernelCall& call) {
  call.resultType();
  const bool hasAxis = call.op.hasAttribute("axis");
  const TensorData data = hasAxis ? call.input(0) : call.input(0).reshaped({call.input(0).size()});
  const std::size_t axis = hasAxis ? repr::wrapAxis(call.op.getInt("axis"), data.rank()) : 0;
  Shape order(static_cast<std::size_t>(data.shape()[axis])), inverse(order.size()), firsts, counts;
  std::iota(order.begin(), order.end(), std::int64_t{0});
  std::vector<Equals> runs = sortSlices(data, axis, order, call.context);
  if (call.op.getInt("sorted") == 0)
    std::ranges::sort(runs, {}, [&](const Equals& run) { return order[run.start]; });
  for (const auto [start, count] : runs) {
    for (std::int64_t at = start; at < start + count; ++at) inverse[order[at]] = std::ssize(firsts);
    firsts.push_back(order[start]);
    counts.push_back(count);
  }
  call.results[0].tensor = pickAlong(data, axis, firsts, {}, call.context);
  for (std::size_t index = 1; const Shape* list : {&firsts, &inverse, &counts}) {
    if (index < call.results.size()) call.results[index++].tensor = TensorData::of(*list);
  }
}

struct Box {
  Box(const float* four, bool isCentred) {
    for (const std::size_t axis : {0U, 1U}) {
      const float a = four[axis], b = four[axis + 2];
      low[axis] = isCentred ? a - b / 2 : std::min(a, b);
      high[axis] = isCentred ? a + b / 2 : std::max(a, b);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
  /// The intersection over the union.
  float overlap(const Box& other) const {
    float shared = 1;
    for (const std::size_t axis : {0U, 1U})
      shared *= std::max(
          0.0F, std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]));
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  std::array<float, 2> low{}, high{};
};

void suppress(KernelCall& call) {
  call.resultType();
  const TensorData boxes = castTo(call.input(0), DType::Float32, call.context),
                   scores = castTo(call.input(1), DType::Float32, call.context);
  const std::int64_t classes = scores.shape()[1], count = scores.shape()[2],
                     most = call.has(2) ? call.input(2).intAt(0) : 0;
  const double limit = call.has(3) ? call.input(3).doubleAt(0) : 0;
  if (!(limit >= 0 && limit <= 1)) fail("its iou_threshold must be in [0, 1], but is {}", limit);
  const double least = call.has(4) ? call.input(4).doubleAt(0) : 0;
  const bool isCentred = call.op.getInt("center_point_box") != 0;
  Shape chosen;
  for (std::int64_t row = 0; row * count < scores.size(); ++row) {
    const float* own = scores.values<float>().data() + row * count;
    Shape order;
    for (std::int64_t index = 0; index < count; ++index) {
      if (call.has(4) ? own[index] > least : !std::isnan(own[index])) order.push_back(index);
    }
    std::ranges::stable_sort(order, std::greater<>(),
                             [&](std::int64_t index) { return own[index]; });
    std::vector<Box> kept;
    for (const std::int64_t index : order) {
      if (std::ssize(kept) >= most) break;
      const Box box(boxes.values<float>().data() + (row / classes * count + index) * 4, isCentred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlap(other) > limit; }))
        continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {row / classes, row % classes, index});
    }
  }
  call.results[0].tensor = TensorData::of({std::ssize(chosen) / 3, 3}, chosen);
}

}  // namespace

void addSearches(KernelTable& table) {
  table["NonMaxSuppression"] = suppress;
  table["Unique"] = unique;
}

}  // namespace nom::kernels
