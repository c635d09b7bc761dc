// Kernels that write at indices. Updates are applied in order, so the last of several wins.
#include <algorithm>

#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "program/ScalarMath.h"

namespace nom::kernels {
namespace {

/// Puts the updates, in runs of `length` elements, at `targets` of the result.
void scatter(KernelCall& call, const Shape& targets, std::int64_t length) {
  TensorData& result = call.results[0].tensor;
  const std::string& reduction = call.op.getString("reduction");
  std::copy_n(call.input(0).bytes().data(), result.bytes().size(), result.mutableBytes());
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
  dispatchWide(result.dtype(), [&]<typename T>(T /*tag*/) {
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
  });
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
