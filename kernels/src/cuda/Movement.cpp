// Operators that copy by strides, or make their elements from nothing.
#include "Operators.h"
#include "nomnigraph/Internal/Inference.h"
#include "plain/Layouts.h"

namespace nom::kernels::cuda {
namespace {

using repr::wrapAxis;

template <Reading (*kReadingOf)(const KernelCall&, const Shape&)>
bool copyBy(Call& call) {
  const DeviceTensor& result = call.result();
  const Reading reading = kReadingOf(call.host, result.shape);
  call.copy(result.dtype, reading.shape,
            {advanced(call.input(0), result.dtype, reading.offset), reading.strides},
            dense(addressOf(result), reading.shape));
  return true;
}

Reading readingOfExpand(const KernelCall& call, const Shape& result) {
  const Shape& shape = call.inputs[0]->shape();
  return {result, broadcastStrides(shape, contiguousStrides(shape), result)};
}

bool split(Call& call) {
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), call.shape().size());
  Strided from = dense(call.input(0), call.shape());
  for (std::size_t index = 0; index < call.host.resultCount(); ++index) {
    const DeviceTensor& part = call.result(index);
    call.copy(part.dtype, part.shape, from, dense(addressOf(part), part.shape));
    from.start = advanced(from.start, part.dtype, part.shape[axis] * from.strides[axis]);
  }
  return true;
}

bool concat(Call& call) {
  const DeviceTensor& result = call.result();
  const std::size_t axis = wrapAxis(call.op.getInt("axis"), result.shape.size());
  Strided to = dense(addressOf(result), result.shape);
  for (std::size_t index = 0; index < call.host.inputs.size(); ++index) {
    call.copy(result.dtype, call.shape(index), dense(call.input(index), call.shape(index)), to);
    to.start = advanced(to.start, result.dtype, call.shape(index)[axis] * to.strides[axis]);
  }
  return true;
}

bool pad(Call& call) {
  const DeviceTensor& result = call.result();
  if (elementCount(result.shape) == 0) return true;
  const DType type = result.dtype;
  const std::vector<PaddedAxis> axes = paddedAxesOf(call.host, result.shape);
  Shape shape = call.shape();
  Strided from = dense(call.input(0), shape), to = dense(addressOf(result), result.shape);
  if (call.op.getString("mode") != "constant" && !axes.empty()) {
    for (const auto& [axis, sources] : axes) {
      const Shape next = withSize(shape, axis, std::ssize(sources));
      const Address target = axis == axes.back().axis ? to.start : call.scratch(type, next);
      pickAlong(call, type, std::exchange(from.start, target), shape, axis, sources, target);
      shape = next;
    }
    return true;
  }
  call.fill(result, call.has(2) ? call.host.input(2) : TensorData::scalar(type, 0));
  for (const auto& [axis, sources] : axes) {
    const auto first =
        std::ranges::find_if(sources, [](std::int64_t source) { return source != kOutside; });
    if (first == sources.end()) return true;
    shape[axis] = std::find(first, sources.end(), kOutside) - first;
    from.start = advanced(from.start, type, *first * from.strides[axis]);
    to.start = advanced(to.start, type, (first - sources.begin()) * to.strides[axis]);
  }
  call.copy(type, shape, from, to);
  return true;
}

bool constantOfShape(Call& call) {
  const auto* given = std::get_if<TensorData>(&call.op.getAttribute("value"));
  call.fill(call.result(), given ? *given : TensorData::scalar(DType::Float32, 0));
  return true;
}

bool range(Call& call) {
  const DeviceTensor& result = call.result();
  const TensorData &start = call.host.input(0), &step = call.host.input(2);
  RangeArguments a{elementCount(result.shape), addressOf(result), 0, 0,
                   start.doubleAt(0),          step.doubleAt(0)};
  if (isIntegral(result.dtype)) {
    a.start = static_cast<Pointer>(start.intAt(0));
    a.step = static_cast<Pointer>(step.intAt(0));
  }
  call.launch({result.dtype}, a);
  return true;
}

}  // namespace

void addMovement(DeviceOperators& table) {
  table["Concat"] = {concat};
  table["ConstantOfShape"] = {constantOfShape, 0};
  table["Expand"] = {copyBy<readingOfExpand>, 1};
  table["Pad"] = {pad, 1};
  table["Range"] = {range, 0};
  table["Slice"] = {copyBy<readingOfSlice>, 1};
  table["Split"] = {split, 1};
  table["Tile"] = {copyBy<readingOfTile>, 1};
  table["Transpose"] = {copyBy<readingOfTranspose>, 1};
}

}  // namespace nom::kernels::cuda
