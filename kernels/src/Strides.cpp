#include "Strides.h"

#include <cstring>

namespace nom::kernels {
namespace {

template <std::size_t kWidth>
void copyElements(std::byte* to, const std::byte* from, std::int64_t count, std::int64_t stride) {
  constexpr auto kStep = static_cast<std::int64_t>(kWidth);
  std::int64_t index = 0;
  if (stride == 0) {
    // A broadcast element is written a cache line at a time.
    constexpr std::int64_t kPerLine = 64 / kStep;
    std::array<std::array<std::byte, kWidth>, kPerLine> line;
    for (auto& element : line) std::memcpy(element.data(), from, kWidth);
    for (; index + kPerLine <= count; index += kPerLine)
      std::memcpy(to + index * kStep, line.data(), sizeof line);
  }
  for (; index < count; ++index) {
    std::memcpy(to + index * kStep, from + index * stride * kStep, kWidth);
  }
}

}  // namespace

Shape contiguousStrides(const Shape& shape) {
  Shape strides(shape.size());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

Shape broadcastStrides(const Shape& shape, const Shape& strides, const Shape& to) {
  Shape result(to.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    result[to.size() - shape.size() + axis] = shape[axis] == 1 ? 0 : strides[axis];
  }
  return result;
}

void mergeAxes(Shape& shape, std::span<Shape* const> strides) {
  std::size_t kept = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool merges = kept > 0 && std::ranges::all_of(strides, [&](const Shape* each) {
                          return (*each)[kept - 1] == (*each)[axis] * shape[axis];
                        });
    if (merges) {
      shape[kept - 1] *= shape[axis];
    } else {
      shape[kept++] = shape[axis];
    }
    for (Shape* each : strides) (*each)[kept - 1] = (*each)[axis];
  }
  shape.resize(kept);
  for (Shape* each : strides) each->resize(kept);
  if (kept > 0) return;
  shape.push_back(1);
  for (Shape* each : strides) each->push_back(1);
}

void copyRow(std::byte* to, const std::byte* from, std::int64_t count, std::int64_t stride,
             std::size_t width) {
  if (stride == 1) {
    std::memcpy(to, from, static_cast<std::size_t>(count) * width);
    return;
  }
  switch (width) {
    case 1: return copyElements<1>(to, from, count, stride);
    case 2: return copyElements<2>(to, from, count, stride);
    case 4: return copyElements<4>(to, from, count, stride);
    default: return copyElements<8>(to, from, count, stride);
  }
}

void copyStrided(TensorData& result, const TensorData& source, Shape shape, Shape strides,
                 std::int64_t offset) {
  if (result.size() == 0) return;
  mergeAxes(shape, std::array{&strides});
  const std::size_t width = sizeOf(source.dtype());
  const auto step = static_cast<std::int64_t>(width);
  const std::int64_t length = shape.back();
  for (std::int64_t row = 0; row < result.size() / length; ++row) {
    copyRow(result.mutableBytes() + row * length * step,
            source.bytes().data() + (offset + rowOffset(shape, strides, row)) * step, length,
            strides.back(), width);
  }
}

}  // namespace nom::kernels
