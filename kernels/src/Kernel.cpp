#include "nomnigraph/Internal/Kernel.h"

#include <algorithm>
#include <ranges>
#include "nomnigraph/Internal/Arena.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Representations/Registry.h"
#include "plain/Kernels.h"

namespace nom::kernels {

Type RunValue::type() const {
  if (sequence) return Type::sequenceOf(elementType);
  if (device) return {device->dtype, Dims(device->shape.begin(), device->shape.end())};
  return tensor ? Type::of(tensor) : Type::absent();
}

const TensorData& RunValue::fetch(const Context& context) {
  if (tensor || !device) return tensor;
  TensorData copy = context.allocate(device->dtype, device->shape);
  device->home->download({copy.mutableBytes(), copy.bytes().size()}, *device);
  return tensor = std::move(copy);
}

TensorData Context::allocate(DType dtype, Shape shape) const {
  if (!buffers && !arena) return TensorData::allocate(dtype, std::move(shape));
  const std::size_t size = (static_cast<std::size_t>(elementCount(shape)) * bitsOf(dtype) + 7) / 8;
  const std::shared_ptr<void> memory = arena ? arena->take(size) : buffers->take(size);
  return {dtype, std::move(shape), {static_cast<const std::byte*>(memory.get()), size}, memory};
}

void Context::parallelFor(std::int64_t count, std::int64_t grain, ThreadPool::Body body) const {
  if (threads) return threads->parallelFor(count, grain, body);
  body(0, count);
}

void checkResults(KernelCall& call) {
  for (std::size_t index = 0; index < call.results.size(); ++index) {
    if (!call.results[index] || call.results[index].type().differsFrom(call.resultType(index)))
      fail("its kernel did not make the result {}, {}", index, toString(call.resultType(index)));
  }
}

void runKernel(Kernel kernel, KernelCall& call) {
  using enum repr::Trait;
  const repr::OpDef& def = call.op.getDef();
  const auto widens = [&](std::size_t index) {
    return isNarrow(call.inputs[index]->tensor.dtype()) &&
           def.operandAt(index)->role == repr::OperandDef::Role::Shared;
  };
  if (std::ranges::none_of(std::views::iota(std::size_t{0}, call.inputs.size()), widens) ||
      def.cpu || def.has(Converts | KeepsElements | ReadsShape | Structural | Internal))
    return kernel(call);
  call.resultType();
  std::vector<RunValue> values(call.inputs.size());
  std::vector<RunValue*> inputs = {call.inputs.begin(), call.inputs.end()};
  for (std::size_t index = 0; index < inputs.size(); ++index) {
    if (widens(index))
      inputs[index] = &(values[index] = {castTo(call.input(index), DType::Float32, call.context)});
  }
  KernelCall wide(call.op, inputs, call.results, call.context);
  kernel(wide);
  for (std::size_t index = 0; RunValue & result : call.results)
    result.tensor =
        castTo(result.tensor, call.resultType(index++).dtype(), call.context, {.saturates = false});
}

Kernel findKernel(const repr::OpDef& def) {
  static const auto kKernels = [] {
    KernelTable table;
    for (const auto add :
         {addPointwise, addShapes, addMovement, addGathers, addReductions, addRandom, addMatMul,
          addSequences, addConvolutions, addPad, addPools, addResize, addScans, addScatters,
          addIntegerProducts, addPacking, addBlockFormats, addFourier, addSearches}) {
      add(table);
    }
    // A kernel has the newest meaning of its name; an older one runs by its body.
    std::unordered_map<const repr::OpDef*, Kernel> byOperator;
    for (const auto& [name, kernel] : table) byOperator[&repr::operatorNamed(name)] = kernel;
    return byOperator;
  }();
  if (def.cpu) {
    return [](KernelCall& call) {
      call.resultType();
      call.op.getDef().cpu(call);
      checkResults(call);
    };
  }
  if (def.has(repr::Trait::ChecksValues) && def.has(repr::Trait::Internal)) {
    return [](KernelCall& call) {
      call.resultType();
      call.results[0] = *call.inputs[0];
    };
  }
  const auto found = kKernels.find(&def);
  return found == kKernels.end() ? nullptr : found->second;
}

}  // namespace nom::kernels

namespace nom {

using kernels::RunValue;

bool KernelCall::has(std::size_t index) const { return index < inputs.size() && *inputs[index]; }

void KernelCall::parallelFor(std::int64_t count, std::int64_t grain,
                             kernels::ThreadPool::Body body) const {
  context.parallelFor(count, grain, body);
}

const TensorData& KernelCall::input(std::size_t index) const {
  if (!has(index) || !inputs[index]->tensor) fail("its operand {} must be a tensor", index);
  return inputs[index]->tensor;
}

const kernels::Sequence& KernelCall::sequence(std::size_t index) const {
  if (!has(index) || !inputs[index]->sequence) fail("its operand {} must be a sequence", index);
  return *inputs[index]->sequence;
}

Type KernelCall::resultType(std::size_t index) {
  if (types_.size() != inputs.size()) {
    types_.reserve(inputs.size());
    for (const RunValue* value : inputs) {
      operands_.push_back(
          {&types_.emplace_back(value->type()), value->tensor ? &value->tensor : nullptr});
    }
    repr::checkElementTypes(op.getDef(), operands_);
  }
  return op.getDef().meta({op, operands_, results.size(), index});
}

Shape KernelCall::resultShape(std::size_t index) {
  std::optional<Shape> shape = resultType(index).staticShape();
  if (!shape) fail("its operands give it no valid shape");
  return std::move(*shape);
}

TensorData& KernelCall::allocateResult(std::size_t index) {
  if (index >= results.size()) fail("it has no result {}", index);
  const Type type = resultType(index);
  std::optional<Shape> shape = type.staticShape();
  if (!shape) fail("its operands give it no valid shape");
  if (!holdsNumbers(type.dtype()))
    fail("cannot compute with elements of type {}", toString(type.dtype()));
  return results[index].tensor = context.allocate(type.dtype(), std::move(*shape));
}

}  // namespace nom
