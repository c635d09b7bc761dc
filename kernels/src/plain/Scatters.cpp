// Kernels that write at indices. Updates are applied in order, so the last of several wins.
#include <algorithm>

#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "program/ScalarMath.h"

namespace nom::kernels {
namespace {

/// Each target becomes the mean of its own value and its updates. That of integers rounds down.
void scatterMean(KernelCall& call, const Shape& targets, std::int64_t length) {
  TensorData& result = call.results[0].tensor;
  dispatchWide(result.dtype(), [&]<typename T>(T /*tag*/) {
    // No sum of 64-bit elements overflows these.
    using Sum = std::conditional_t<std::is_integral_v<T>, __int128_t, long double>;
    TensorData means = castTo(result, dtypeOf<T>(), call.context);
    const TensorData updates = castTo(call.input(2), dtypeOf<T>(), call.context);
    const std::span<T> values = means.mutableValues<T>();
    std::vector<Sum> sums(values.begin(), values.end());
    std::vector<std::int64_t> counts(sums.size(), 1);
    const T* from = updates.values<T>().data();
    for (const std::int64_t target : targets) {
      for (std::int64_t at = target; at < target + length; ++at) {
        sums[at] += *from++;
        ++counts[at];
      }
    }
    for (std::size_t at = 0; at < sums.size(); ++at) {
      Sum mean = sums[at] / counts[at];
      if (std::is_integral_v<T> && mean * counts[at] > sums[at]) mean -= 1;
      values[at] = static_cast<T>(mean);
    }
    result = castTo(means, result.dtype(), call.context);
  });
}

/// Puts the updates, in runs of `length` elements, at `targets` of the result.
void scatter(KernelCall& call, const Shape& targets, std::int64_t length) {
  TensorData& result = call.results[0].tensor;
  const std::string& reduction = call.op.getString("reduction");
  std::copy_n(call.input(0).bytes().data(), result.bytes().size(), result.mutableBytes());
  if (reduction == "mean") return scatterMean(call, targets, length);
  if (reduction == "none") {
    const std::size_t width = sizeOf(result.dtype()),
                      run = static_cast<std::size_t>(length) * width;
    const std::byte* from = call.input(2).bytes().data();
    for (const std::int64_t target : targets) {
      std::copy_n(from, run, result.mutableBytes() + static_cast<std::size_t>(target) * width);
      from += run;
    }
    return;
  }
  const auto combineIn = [&]<typename T>(T /*tag*/) {
    const bool adds = reduction == "add", multiplies = reduction == "mul",
               takesMax = reduction == "max";
    TensorData totals = castTo(result, dtypeOf<T>(), call.context);
    const TensorData updates = castTo(call.input(2), dtypeOf<T>(), call.context);
    const T* from = updates.values<T>().data();
    for (const std::int64_t target : targets) {
      for (T& total :
           std::span(totals.mutableValues<T>().data() + target, static_cast<std::size_t>(length))) {
        const T update = *from++;
        total = adds         ? scalar::Add(total, update)
                : multiplies ? scalar::Mul(total, update)
                : takesMax   ? scalar::Max(total, update)
                             : scalar::Min(total, update);
      }
    }
    result = castTo(totals, result.dtype(), call.context);
  };
  // The gradient of an embedding touches a few rows of a large table, which is not worth widening.
  result.dtype() == DType::Float32 ? combineIn(0.0F) : dispatchWide(result.dtype(), combineIn);
}

void scatterElements(KernelCall& call) {
  call.allocateResult();
  scatter(call, elementOffsets(call.input(0), call.input(1), call.op.getInt("axis")), 1);
}

void scatterNd(KernelCall& call) {
  call.allocateResult();
  const TensorData &data = call.input(0), &indices = call.input(1);
  const auto depth = static_cast<std::size_t>(indices.shape().back());
  const std::int64_t length = sizeBetween(data.shape(), depth, data.rank());
  Shape targets(static_cast<std::size_t>(length == 0 ? 0 : call.input(2).size() / length));
  for (std::int64_t next = 0; std::int64_t& target : targets) {
    for (const std::int64_t size : std::span(data.shape()).first(depth))
      target = target * size + wrapIndex(indices.intAt(next++), size);
    target *= length;
  }
  scatter(call, targets, length);
}

}  // namespace

void addScatters(KernelTable& table) {
  table["ScatterElements"] = scatterElements;
  table["ScatterND"] = scatterNd;
}

}  // namespace nom::kernels
