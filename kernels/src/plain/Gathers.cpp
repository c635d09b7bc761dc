// Kernels that read at indices.
#include <algorithm>

#include "Kernels.h"
#include "Strides.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

/// Appends runs of a tensor's elements to a result.
class Picker {
 public:
  Picker(TensorData& result, const TensorData& source)
      : to_(result.mutableBytes()), source_(source.bytes()), width_(sizeOf(source.dtype())) {}

  void pick(std::int64_t first, std::int64_t count) {
    const auto run = source_.subspan(static_cast<std::size_t>(first) * width_,
                                     static_cast<std::size_t>(count) * width_);
    to_ = std::copy(run.begin(), run.end(), to_);
  }

 private:
  std::byte* to_;
  std::span<const std::byte> source_;
  std::size_t width_;
};

void gather(KernelCall& call) {
  TensorData& result = call.allocateResult();
  const TensorData& data = call.input(0);
  const std::size_t axis = repr::wrapAxis(call.op.getInt("axis"), data.rank());
  const std::int64_t size = data.shape()[axis],
                     inner = sizeBetween(data.shape(), axis + 1, data.rank());
  repr::Ints indices = call.input(1).toInts();
  for (std::int64_t& index : indices) index = wrapIndex(index, size);
  if (result.size() == 0) return;
  Picker picker(result, data);
  for (std::int64_t outer = 0, end = sizeBetween(data.shape(), 0, axis); outer < end; ++outer) {
    for (const std::int64_t index : indices) picker.pick((outer * size + index) * inner, inner);
  }
}

void gatherElements(KernelCall& call) {
  TensorData& result = call.allocateResult();
  Picker picker(result, call.input(0));
  for (const std::int64_t offset :
       elementOffsets(call.input(0), call.input(1), call.op.getInt("axis")))
    picker.pick(offset, 1);
}

void gatherNd(KernelCall& call) {
  TensorData& result = call.allocateResult();
  const TensorData &data = call.input(0), &indices = call.input(1);
  const auto batch = static_cast<std::size_t>(call.op.getInt("batch_dims"));
  const auto depth = static_cast<std::size_t>(indices.shape().back());
  if (!std::ranges::equal(std::span(data.shape()).first(batch),
                          std::span(indices.shape()).first(batch))) {
    fail("indices {} and data {} differ in their batch", toString(indices), toString(data));
  }
  if (result.size() == 0) return;
  const std::int64_t perBatch = sizeBetween(indices.shape(), batch, indices.rank() - 1);
  const std::int64_t inner = sizeBetween(data.shape(), batch + depth, data.rank());
  Picker picker(result, data);
  for (std::int64_t tuple = 0, next = 0; tuple < result.size() / inner; ++tuple) {
    std::int64_t at = tuple / perBatch;
    for (const std::int64_t size : std::span(data.shape()).subspan(batch, depth)) {
      at = at * size + wrapIndex(indices.intAt(next++), size);
    }
    picker.pick(at * inner, inner);
  }
}

}  // namespace

Shape elementOffsets(const TensorData& data, const TensorData& indices, std::int64_t axis) {
  const std::size_t along = repr::wrapAxis(axis, data.rank());
  for (std::size_t other = 0; other < data.rank(); ++other) {
    if (other != along && indices.shape()[other] > data.shape()[other]) {
      fail("indices {} do not fit data {}", toString(indices), toString(data));
    }
  }
  Shape strides = contiguousStrides(data.shape());
  const std::int64_t axisStride = std::exchange(strides[along], 0), length = indices.shape().back();
  Shape offsets = indices.toInts();
  for (std::int64_t at = 0; std::int64_t& offset : offsets) {
    const std::int64_t base =
        rowOffset(indices.shape(), strides, at / length) + at % length * strides.back();
    offset = base + wrapIndex(offset, data.shape()[along]) * axisStride;
    ++at;
  }
  return offsets;
}

std::int64_t wrapIndex(std::int64_t index, std::int64_t size) {
  if (index < -size || index >= size)
    fail("the index {} is out of range for a size of {}", index, size);
  return index < 0 ? index + size : index;
}

void addGathers(KernelTable& table) {
  table["Gather"] = gather;
  table["GatherElements"] = gatherElements;
  table["GatherND"] = gatherNd;
}

}  // namespace nom::kernels
