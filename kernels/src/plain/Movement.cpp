// Kernels that copy by strides.
#include <algorithm>
#include <cstring>

#include "Copies.h"
#include "Layouts.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::kernels {
namespace {

using repr::wrapAxis;

template <Reading (*kReadingOf)(const KernelCall&, const Shape&)>
void copyBy(KernelCall& call) {
  TensorData& result = call.allocateResult();
  auto [shape, strides, offset] = kReadingOf(call, result.shape());
  copyStrided(result, call.input(0), std::move(shape), std::move(strides), offset);
}

void split(KernelCall& call) {
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), call.input(0).rank());
  std::int64_t start = 0;
  for (std::size_t index = 0; index < call.results.size(); ++index) {
    const std::int64_t size = call.resultShape(index)[axis];
    call.results[index].tensor = sliceOf(call.input(0), axis, start, size, call.context);
    start += size;
  }
}

void concat(KernelCall& call) {
  Sequence parts;
  for (std::size_t index = 0; index < call.inputs.size(); ++index)
    parts.push_back(call.input(index));
  call.results[0].tensor = concatenate(parts, call.op.getInt("axis"), call.context);
}

}  // namespace

Reading readingOfTranspose(const KernelCall& call, const Shape& result) {
  const Shape own = contiguousStrides(call.inputs[0]->shape());
  Reading reading{result};
  for (const std::int64_t axis : repr::permutationOf(call.op, own.size()))
    reading.strides.push_back(own[static_cast<std::size_t>(axis)]);
  return reading;
}

Reading readingOfSlice(const KernelCall& call, const Shape& result) {
  const Shape& shape = call.inputs[0]->shape();
  Reading reading{result, contiguousStrides(shape)};
  for (std::int64_t index = 0; index < call.input(1).size(); ++index) {
    const std::size_t axis =
        wrapAxis(call.has(3) ? call.input(3).intAt(index) : index, shape.size());
    const std::int64_t step = call.has(4) ? call.input(4).intAt(index) : 1;
    const auto [start, count] =
        repr::clampSlice(shape[axis], call.input(1).intAt(index), call.input(2).intAt(index), step);
    reading.offset += start * reading.strides[axis];
    if (count > 1) reading.strides[axis] *= step;
  }
  return reading;
}

Reading readingOfTile(const KernelCall& call, const Shape& /*result*/) {
  const Shape& shape = call.inputs[0]->shape();
  const Shape own = contiguousStrides(shape);
  Reading reading;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    reading.shape.insert(reading.shape.end(),
                         {call.input(1).intAt(static_cast<std::int64_t>(axis)), shape[axis]});
    reading.strides.insert(reading.strides.end(), {0, own[axis]});
  }
  return reading;
}

TensorData sliceOf(const TensorData& tensor, std::size_t axis, std::int64_t start,
                   std::int64_t size, const Context& context) {
  if (isNarrow(tensor.dtype()))
    return castTo(sliceOf(castTo(tensor, DType::Float32, context), axis, start, size, context),
                  tensor.dtype(), context, {.saturates = false});
  Shape shape = tensor.shape();
  const Shape strides = contiguousStrides(shape);
  shape[axis] = size;
  TensorData result = context.allocate(tensor.dtype(), shape);
  copyStrided(result, tensor, shape, strides, start * strides[axis]);
  return result;
}

TensorData concatenate(std::span<const TensorData> parts, std::int64_t axis,
                       const Context& context) {
  if (parts.empty()) fail("there is nothing to join");
  const TensorData& first = parts.front();
  const std::size_t joined = wrapAxis(axis, first.rank());
  Shape shape = first.shape();
  std::int64_t total = 0;
  for (const TensorData& part : parts) {
    if (part.rank() == first.rank()) shape[joined] = part.shape()[joined];
    if (part.dtype() != first.dtype() || part.shape() != shape ||
        __builtin_add_overflow(total, shape[joined], &total)) {
      fail("cannot join {} and {} along axis {}", toString(first), toString(part), joined);
    }
  }
  shape[joined] = total;
  if (isNarrow(first.dtype())) {
    Sequence floats;
    for (const TensorData& part : parts) floats.push_back(castTo(part, DType::Float32, context));
    return castTo(concatenate(floats, axis, context), first.dtype(), context, {.saturates = false});
  }
  TensorData result = context.allocate(first.dtype(), shape);
  if (result.size() == 0) return result;

  constexpr std::int64_t kWorthSharing = 1 << 16;
  const std::int64_t rows = sizeBetween(shape, 0, joined),
                     whole = std::ssize(result.bytes()) / rows;
  std::vector<std::pair<const std::byte*, std::int64_t>> firstRows;
  for (const TensorData& part : parts)
    firstRows.emplace_back(part.bytes().data(), std::ssize(part.bytes()) / rows);
  context.parallelFor(rows, 1 + kWorthSharing / whole, [&](std::int64_t begin, std::int64_t end) {
    std::byte* to = result.mutableBytes() + begin * whole;
    for (std::int64_t row = begin; row < end; ++row) {
      for (const auto& [from, length] : firstRows) to = copyBytes(to, from + row * length, length);
    }
  });
  return result;
}

TensorData stack(std::span<const TensorData> parts, std::int64_t axis, const Context& context) {
  Sequence raised;
  for (const TensorData& part : parts) {
    Shape shape = part.shape();
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(wrapAxis(axis, shape.size() + 1)), 1);
    raised.push_back(part.reshaped(std::move(shape)));
  }
  return concatenate(raised, axis, context);
}

void addMovement(KernelTable& table) {
  table["Concat"] = concat;
  table["Slice"] = copyBy<readingOfSlice>;
  table["Split"] = split;
  table["Tile"] = copyBy<readingOfTile>;
  table["Transpose"] = copyBy<readingOfTranspose>;
}

}  // namespace nom::kernels
