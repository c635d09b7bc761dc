// Pooling. A maximum or a mean over a box is one along each of its axes in turn.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "Lanes.h"
#include "Padding.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::kernels {
namespace {

struct Pass {
  std::size_t axis = 0;
  std::int64_t dilation = 1;
  std::vector<PoolWindow> windows;
};

/// The last axis comes first, so that of equal maxima the first in memory wins.
std::vector<Pass> passesOf(const KernelCall& call, const Shape& result) {
  const Shape& input = call.input(0).shape();
  const repr::Ints& kernel = call.op.getInts("kernel_shape");
  const std::vector<repr::WindowAxis> axes = paddedAxes(call.op, input, kernel);
  std::vector<Pass> passes;
  for (std::size_t index = axes.size(); index-- > 0;) {
    passes.push_back(
        {index + 2, axes[index].dilation,
         poolWindows(axes[index], kernel[index], input[index + 2], result[index + 2])});
  }
  return passes;
}

/// Calls `pool(to, from, step, window)` for each element of the result of a pass: that element's
/// index, the index of the first one that it pools, and the distance to the next.
template <typename Pool>
void forEachWindow(const Shape& shape, const Pass& pass, const Context& context, const Pool& pool) {
  constexpr std::int64_t kWorthSharing = 1 << 14;
  const Lanes lanes(shape, pass.axis);
  const std::int64_t each = std::ssize(pass.windows) * lanes.inner;
  if (each == 0) return;
  context.parallelFor(
      lanes.outer, 1 + kWorthSharing / each, [&](std::int64_t begin, std::int64_t end) {
        for (std::int64_t outer = begin, to = begin * each; outer < end; ++outer) {
          for (const PoolWindow& window : pass.windows) {
            const std::int64_t from =
                (outer * lanes.size + (window.count > 0 ? window.first : 0)) * lanes.inner;
            for (std::int64_t at = 0; at < lanes.inner; ++at)
              pool(to++, from + at, pass.dilation * lanes.inner, window);
          }
        }
      });
}

void averagePool(KernelCall& call) {
  const Shape shape = call.allocateResult().shape();
  if (elementCount(shape) == 0) return;
  const bool countsPadding = call.op.getInt("count_include_pad") != 0;
  TensorData data = castTo(call.input(0), DType::Float64, call.context);
  for (const Pass& pass : passesOf(call, shape)) {
    TensorData next =
        call.context.allocate(DType::Float64, withSize(data.shape(), pass.axis, shape[pass.axis]));
    const double* values = data.values<double>().data();
    double* means = next.mutableValues<double>().data();
    forEachWindow(
        data.shape(), pass, call.context,
        [&](std::int64_t to, std::int64_t from, std::int64_t step, const PoolWindow& window) {
          double sum = 0;
          for (std::int64_t tap = 0; tap < window.count; ++tap) sum += values[from + tap * step];
          means[to] =
              window.count == 0
                  ? 0
                  : sum / static_cast<double>(countsPadding ? window.paddedCount : window.count);
        });
    data = std::move(next);
  }
  call.results[0].tensor = castTo(data, call.input(0).dtype(), call.context);
}

/// The index that an element has if each image is stored with its first axis fastest.
std::int64_t columnMajor(std::int64_t index, const Shape& shape) {
  std::int64_t within = 0, size = 1;
  for (std::size_t axis = shape.size(); axis-- > 2; index /= shape[axis]) {
    within = within * shape[axis] + index % shape[axis];
    size *= shape[axis];
  }
  return index * size + within;
}

void maxPool(KernelCall& call) {
  for (std::size_t index = 0; index < call.results.size(); ++index) call.allocateResult(index);
  const Shape shape = call.results[0].tensor.shape();
  if (elementCount(shape) == 0) return;
  const TensorData& input = call.input(0);
  if (isIntegral(input.dtype()) && sizeOf(input.dtype()) == 8)
    fail("it cannot pool {}", toString(input));
  const TensorData data = castTo(input, DType::Float64, call.context);
  const double* values = data.values<double>().data();

  // The passes narrow down indices into the input.
  TensorData winners = call.context.allocate(DType::Int64, input.shape());
  std::iota(winners.mutableValues<std::int64_t>().begin(),
            winners.mutableValues<std::int64_t>().end(), std::int64_t{0});
  for (const Pass& pass : passesOf(call, shape)) {
    if (std::ranges::count(pass.windows, 0, &PoolWindow::count) > 0) {
      fail("a window holds nothing but padding along axis {}", pass.axis);
    }
    TensorData next =
        call.context.allocate(DType::Int64, withSize(winners.shape(), pass.axis, shape[pass.axis]));
    const std::int64_t* candidates = winners.values<std::int64_t>().data();
    std::int64_t* chosen = next.mutableValues<std::int64_t>().data();
    forEachWindow(
        winners.shape(), pass, call.context,
        [&](std::int64_t to, std::int64_t from, std::int64_t step, const PoolWindow& window) {
          std::int64_t best = candidates[from];
          for (std::int64_t tap = 1; tap < window.count; ++tap) {
            const std::int64_t other = candidates[from + tap * step];
            if (values[other] > values[best] || std::isnan(values[best])) best = other;
          }
          chosen[to] = best;
        });
    winners = std::move(next);
  }
  TensorData maxima = call.context.allocate(DType::Float64, shape);
  std::ranges::transform(winners.values<std::int64_t>(), maxima.mutableValues<double>().begin(),
                         [&](std::int64_t index) { return values[index]; });
  call.results[0].tensor = castTo(maxima, input.dtype(), call.context);
  if (call.results.size() == 1) return;
  if (call.op.getInt("storage_order") != 0) {
    for (std::int64_t& index : winners.mutableValues<std::int64_t>())
      index = columnMajor(index, input.shape());
  }
  call.results[1].tensor = std::move(winners);
}

}  // namespace

void addPools(KernelTable& table) {
  table["AveragePool"] = averagePool;
  table["MaxPool"] = maxPool;
}

}  // namespace nom::kernels
