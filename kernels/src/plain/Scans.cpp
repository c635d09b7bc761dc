// Kernels that go through the elements in order: running sums, rankings and searches.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

using repr::wrapAxis;

void cumSum(KernelCall& call) {
  const Shape shape = call.allocateResult().shape();
  const Lanes lanes(shape, wrapAxis(call.input(1).intAt(0), shape.size()));
  if (elementCount(shape) == 0) return;
  const bool excludes = call.op.getInt("exclusive") != 0, reverses = call.op.getInt("reverse") != 0;
  const DType dtype = call.input(0).dtype();
  const auto sumIn = [&]<typename T>(T zero) {
    const TensorData data = castTo(call.input(0), dtypeOf<T>(), call.context);
    TensorData sums = call.context.allocate(data.dtype(), shape);
    for (std::int64_t lane = 0; lane < lanes.count(); ++lane) {
      const T* from = data.values<T>().data() + lanes.start(lane);
      T* to = sums.mutableValues<T>().data() + lanes.start(lane);
      T sum = zero;
      for (std::int64_t step = 0; step < lanes.size; ++step) {
        const std::int64_t at = (reverses ? lanes.size - 1 - step : step) * lanes.inner;
        to[at] = excludes ? sum : sum + from[at];
        sum += from[at];
      }
    }
    return castTo(sums, dtype, call.context);
  };
  // Unsigned arithmetic wraps as signed arithmetic would.
  call.results[0].tensor = isFloating(dtype) ? sumIn(0.0) : sumIn(std::uint64_t{0});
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
  table["CumSum"] = cumSum;
  table["NonZero"] = nonZero;
  table["TopK"] = topK;
}

}  // namespace nom::kernels
