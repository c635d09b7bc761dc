// Kernels that read at indices.
#include <algorithm>

#include "Copies.h"
#include "Lanes.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

void gather(KernelCall& call) {
  const Shape shape = call.resultShape();
  const TensorData& data = call.input(0);
  const std::size_t axis = repr::wrapAxis(call.op.getInt("axis"), data.rank());
  repr::Ints indices = call.input(1).toInts();
  for (std::int64_t& index : indices) index = wrapIndex(index, data.shape()[axis]);
  call.results[0].tensor = pickAlong(data, axis, indices, {}, call.context).reshaped(shape);
}

/// Calls `visit` with the offsets in the data that each row of the indices stands for.
template <typename Visit>
void forEachRowOfOffsets(const TensorData& data, const TensorData& given, std::int64_t axis,
                         const Visit& visit) {
  const std::size_t along = repr::wrapAxis(axis, data.rank());
  for (std::size_t other = 0; other < data.rank(); ++other) {
    if (other != along && given.shape()[other] > data.shape()[other])
      fail("indices {} do not fit data {}", toString(given), toString(data));
  }
  const TensorData indices = castTo(given, DType::Int64, {});
  Shape strides = contiguousStrides(data.shape());
  const std::int64_t axisStride = std::exchange(strides[along], 0), length = indices.shape().back();
  const std::int64_t size = data.shape()[along], step = strides.back();
  Shape offsets(static_cast<std::size_t>(indices.size() > 0 ? length : 0));
  for (std::int64_t row = 0; row * length < indices.size(); ++row) {
    const std::int64_t* each = indices.values<std::int64_t>().data() + row * length;
    for (std::int64_t start = rowOffset(indices.shape(), strides, row);
         std::int64_t& offset : offsets) {
      const std::int64_t index = *each++;
      offset = std::exchange(start, start + step) +
               (index >= 0 && index < size ? index : wrapIndex(index, size)) * axisStride;
    }
    visit(offsets);
  }
}

void gatherElements(KernelCall& call) {
  std::byte* to = call.allocateResult().mutableBytes();
  const TensorData& data = call.input(0);
  const std::byte* from = data.bytes().data();
  const std::int64_t width = widthOf(data.dtype());
  forEachRowOfOffsets(data, call.input(1), call.op.getInt("axis"),
                      [&](std::span<const std::int64_t> offsets) {
                        std::byte* next = std::exchange(to, to + std::ssize(offsets) * width);
                        if (width == 4) {
                          for (const std::int64_t offset : offsets)
                            next = std::copy_n(from + offset * 4, 4, next);
                        } else {
                          for (const std::int64_t offset : offsets)
                            next = copyBytes(next, from + offset * width, width);
                        }
                      });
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
  const std::int64_t bytes = inner * widthOf(data.dtype());
  for (std::int64_t tuple = 0, next = 0; tuple < result.size() / inner; ++tuple) {
    std::int64_t at = tuple / perBatch;
    for (const std::int64_t size : std::span(data.shape()).subspan(batch, depth)) {
      at = at * size + wrapIndex(indices.intAt(next++), size);
    }
    copyBytes(result.mutableBytes() + tuple * bytes, data.bytes().data() + at * bytes, bytes);
  }
}

}  // namespace

TensorData pickAlong(const TensorData& tensor, std::size_t axis,
                     std::span<const std::int64_t> sources, const TensorData& fill,
                     const Context& context) {
  TensorData result =
      context.allocate(tensor.dtype(), withSize(tensor.shape(), axis, std::ssize(sources)));
  if (result.size() == 0) return result;
  const Lanes lanes(tensor.shape(), axis);
  const std::int64_t width = widthOf(tensor.dtype()), slice = lanes.inner * width;

  // Neighbours are copied together. Both numbers are in bytes.
  struct Piece {
    std::int64_t start, length;
  };
  std::vector<Piece> stretches;
  for (const std::int64_t source : sources) {
    Piece* last = stretches.empty() ? nullptr : &stretches.back();
    const std::int64_t start = source == kOutside ? kOutside : source * slice;
    if (last && start == (last->start == kOutside ? kOutside : last->start + last->length)) {
      last->length += slice;
    } else {
      stretches.push_back({start, slice});
    }
  }

  constexpr std::int64_t kWorthSharing = 1 << 18;
  const std::int64_t whole = std::ssize(sources) * slice;
  context.parallelFor(
      lanes.outer, 1 + kWorthSharing / whole, [&](std::int64_t begin, std::int64_t end) {
        std::byte* to = result.mutableBytes() + begin * whole;
        for (std::int64_t outer = begin; outer < end; ++outer) {
          const std::byte* from = tensor.bytes().data() + outer * lanes.size * slice;
          for (const auto [start, length] : stretches) {
            if (start == kOutside) {
              copyRow(to, fill.bytes().data(), length / width, 0, width);
            } else {
              copyBytes(to, from + start, length);
            }
            to += length;
          }
        }
      });
  return result;
}

Shape elementOffsets(const TensorData& data, const TensorData& indices, std::int64_t axis) {
  Shape all;
  all.reserve(static_cast<std::size_t>(indices.size()));
  forEachRowOfOffsets(data, indices, axis, [&](const Shape& offsets) {
    all.insert(all.end(), offsets.begin(), offsets.end());
  });
  return all;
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
