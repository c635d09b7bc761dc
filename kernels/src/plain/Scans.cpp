// Kernels that go through the elements in order: running sums, rankings and searches.
#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <numeric>

#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

using repr::wrapAxis;

/// Replaces each element by `combine` of all up to it, or of all before it.
template <typename Element, typename T, typename Combine>
void accumulateLanes(KernelCall& call, std::int64_t axis, T start, const Combine& combine) {
  const Shape shape = call.allocateResult().shape();
  const Lanes lanes(shape, wrapAxis(axis, shape.size()));
  if (elementCount(shape) == 0) return;
  const auto isSet = [&](const char* name) {
    return call.op.hasAttribute(name) && call.op.getInt(name) != 0;
  };
  const bool excludes = isSet("exclusive"), reverses = isSet("reverse");
  const TensorData data = castTo(call.input(0), dtypeOf<Element>(), call.context);
  TensorData totals = call.context.allocate(data.dtype(), shape);
  const Element* from = data.values<Element>().data();
  Element* to = totals.mutableValues<Element>().data();
  // Neighbouring lanes advance together, so that memory is read in order.
  const auto advance = [&]<std::size_t kWidth>(std::int64_t at, std::array<T, kWidth>& sums) {
    std::array<Element, kWidth> row;
    std::copy_n(from + at, kWidth, row.begin());
    const std::array<T, kWidth> before = sums;
    for (std::size_t lane = 0; lane < kWidth; ++lane) sums[lane] = combine(sums[lane], row[lane]);
    const std::array<T, kWidth>& shown = excludes ? before : sums;
    for (std::size_t lane = 0; lane < kWidth; ++lane)
      to[at + static_cast<std::int64_t>(lane)] = static_cast<Element>(shown[lane]);
  };
  constexpr std::int64_t kTogether = 8;
  std::vector<std::array<T, kTogether>> wide(static_cast<std::size_t>(lanes.inner / kTogether));
  const auto offsetOf = [&](std::int64_t outer, std::int64_t step) {
    return (outer * lanes.size + (reverses ? lanes.size - 1 - step : step)) * lanes.inner;
  };
  for (std::int64_t outer = 0; outer < lanes.outer; ++outer) {
    for (auto& sums : wide) sums.fill(start);
    for (std::int64_t step = 0; step < lanes.size && !wide.empty(); ++step) {
      for (std::int64_t at = offsetOf(outer, step); auto& sums : wide)
        advance(std::exchange(at, at + kTogether), sums);
    }
    for (std::int64_t lane = std::ssize(wide) * kTogether; lane < lanes.inner; ++lane) {
      std::array<T, 1> sum{start};
      for (std::int64_t step = 0; step < lanes.size; ++step)
        advance(offsetOf(outer, step) + lane, sum);
    }
  }
  call.results[0].tensor = castTo(totals, call.input(0).dtype(), call.context);
}

template <typename Combine, int kStart>
void cumulative(KernelCall& call) {
  call.resultType();
  const std::int64_t axis = call.input(1).intAt(0);
  if (call.input(0).dtype() == DType::Float32)
    return accumulateLanes<float>(call, axis, double{kStart}, Combine());
  if (isFloating(call.input(0).dtype()))
    return accumulateLanes<double>(call, axis, double{kStart}, Combine());
  // Unsigned arithmetic wraps as signed arithmetic would.
  accumulateLanes<std::uint64_t>(call, axis, std::uint64_t{kStart}, Combine());
}

void logCumSumExp(KernelCall& call) {
  accumulateLanes<double>(call, call.op.getInt("axis"), -std::numeric_limits<double>::infinity(),
                          [](double a, double b) {
                            return a == b ? a + std::numbers::ln2
                                          : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
                          });
}

template <bool kLargest>
void argExtreme(KernelCall& call) {
  const std::span<std::int64_t> found = call.allocateResult().mutableValues<std::int64_t>();
  if (found.empty()) return;
  const TensorData& input = call.input(0);
  const Lanes lanes(input.shape(), wrapAxis(call.op.getInt("axis"), input.rank()));
  if (lanes.size == 0) fail("the axis of {} that it searches is empty", toString(input));
  const bool takesLast = call.op.getInt("select_last_index") != 0;
  dispatchWide(input.dtype(), [&]<typename T>(T /*tag*/) {
    const TensorData data = castTo(input, dtypeOf<T>(), call.context);
    for (std::int64_t lane = 0; std::int64_t& best : found) {
      const T* values = data.values<T>().data() + lanes.start(lane++);
      best = 0;
      for (std::int64_t at = 1; at < lanes.size; ++at) {
        const T value = values[at * lanes.inner], leader = values[best * lanes.inner];
        if ((kLargest ? value > leader : value < leader) || (takesLast && value == leader))
          best = at;
      }
    }
  });
}

void topK(KernelCall& call) {
  const Shape shape = call.resultShape();
  const TensorData& input = call.input(0);
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), input.rank());
  const Lanes lanes(input.shape(), axis), kept(shape, axis);
  const bool largest = call.op.getInt("largest") != 0;
  TensorData indices = call.context.allocate(DType::Int64, shape);
  dispatchWide(input.dtype(), [&]<typename T>(T /*tag*/) {
    const TensorData data = castTo(input, dtypeOf<T>(), call.context);
    TensorData top = call.context.allocate(data.dtype(), shape);
    Shape order(static_cast<std::size_t>(top.size() == 0 ? 0 : lanes.size));
    for (std::int64_t lane = 0; top.size() > 0 && lane < lanes.count(); ++lane) {
      const T* values = data.values<T>().data() + lanes.start(lane);
      // A NaN counts as the largest, which makes the order total.
      const auto isBelow = [](T a, T b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
      std::iota(order.begin(), order.end(), std::int64_t{0});
      std::partial_sort(order.begin(), order.begin() + kept.size, order.end(),
                        [&](std::int64_t i, std::int64_t j) {
                          const T a = values[i * lanes.inner], b = values[j * lanes.inner];
                          return isBelow(a, b) ? !largest : isBelow(b, a) ? largest : i < j;
                        });
      for (std::int64_t rank = 0; rank < kept.size; ++rank) {
        const auto to = static_cast<std::size_t>(kept.start(lane) + rank * kept.inner);
        const std::int64_t source = order[static_cast<std::size_t>(rank)];
        indices.mutableValues<std::int64_t>()[to] = source;
        top.mutableValues<T>()[to] = values[source * lanes.inner];
      }
    }
    call.results[0].tensor = castTo(top, input.dtype(), call.context);
  });
  if (call.results.size() > 1) call.results[1].tensor = std::move(indices);
}

void nonZero(KernelCall& call) {
  const TensorData mask = castTo(call.input(0), DType::Bool, call.context);
  const Shape shape = mask.rank() == 0 ? Shape{1} : mask.shape();
  Shape found;
  for (std::int64_t at = 0; const std::byte each : mask.bytes()) {
    if (each != std::byte{0}) found.push_back(at);
    ++at;
  }
  TensorData& result = call.results[0].tensor =
      call.context.allocate(DType::Int64, {std::ssize(shape), std::ssize(found)});
  const std::span<std::int64_t> coordinates = result.mutableValues<std::int64_t>();
  for (std::size_t index = 0; index < found.size(); ++index) {
    for (std::size_t axis = shape.size(); axis-- > 0; found[index] /= shape[axis])
      coordinates[axis * found.size() + index] = found[index] % shape[axis];
  }
}

}  // namespace

void addScans(KernelTable& table) {
  table["ArgMax"] = argExtreme<true>;
  table["ArgMin"] = argExtreme<false>;
  table["CumProd"] = cumulative<std::multiplies<>, 1>;
  table["CumSum"] = cumulative<std::plus<>, 0>;
  table["LogCumSumExp"] = logCumSumExp;
  table["NonZero"] = nonZero;
  table["TopK"] = topK;
}

}  // namespace nom::kernels
