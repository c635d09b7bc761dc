// Kernels whose work is nearly all done by their meta function.
#include "Kernels.h"
#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::kernels {
namespace {

void trackedElements(KernelCall& call) {
  if (!call.has(0) || !call.inputs[0]->device) call.input(0);
  const Type type = call.resultType();
  const std::span<std::int64_t> values = call.allocateResult().mutableValues<std::int64_t>();
  for (std::size_t index = 0; index < values.size(); ++index) {
    values[index] = type.elements()->at(index).constant().value_or(0);
  }
}

void view(KernelCall& call) { call.results[0].tensor = call.input(0).reshaped(call.resultShape()); }

void expand(KernelCall& call) {
  call.results[0].tensor = broadcastTo(call.input(0), call.resultShape(), call.context);
}

void constantOfShape(KernelCall& call) {
  const Shape shape = call.resultShape();
  const auto* given = std::get_if<TensorData>(&call.op.getAttribute("value"));
  const TensorData value =
      given ? given->aligned().reshaped({}) : TensorData::scalar(DType::Float32, 0);
  if (!holdsNumbers(value.dtype()))
    fail("cannot compute with elements of type {}", toString(value.dtype()));
  call.results[0].tensor = broadcastTo(value, shape, call.context);
}

void range(KernelCall& call) {
  TensorData& result = call.allocateResult();
  dispatch(result.dtype(), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      auto next = static_cast<std::uint64_t>(call.input(0).intAt(0));
      const auto step = static_cast<std::uint64_t>(call.input(2).intAt(0));
      for (T& value : result.mutableValues<T>())
        value = static_cast<T>(std::exchange(next, next + step));
    } else {
      const double start = call.input(0).doubleAt(0), step = call.input(2).doubleAt(0);
      for (double index = 0; T & value : result.mutableValues<T>())
        value = static_cast<T>(start + index++ * step);
    }
  });
}

}  // namespace

void addShapes(KernelTable& table) {
  for (const auto& def : repr::Registry::standard().operators()) {
    if (def->has(repr::Trait::KeepsElements)) table[def->name] = view;
    if (def->has(repr::Trait::ReadsShape)) table[def->name] = trackedElements;
  }
  table["Identity"] = [](KernelCall& call) { call.results[0] = *call.inputs[0]; };
  table["Expand"] = expand;
  table["ConstantOfShape"] = constantOfShape;
  table["Range"] = range;
}

}  // namespace nom::kernels
