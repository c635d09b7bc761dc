// Pointwise primitives: every operand is broadcast in full, and every step runs over whole tensors.
#include <algorithm>

#include "Copies.h"
#include "Kernels.h"
#include "Strides.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Registry.h"
#include "program/ScalarLoops.h"

namespace nom::kernels {
namespace {

void refuseZeroDivisor(Opcode opcode, const TensorData& divisor) {
  if (opcode != Opcode::Div && opcode != Opcode::Mod && opcode != Opcode::FMod) return;
  if (!isIntegral(divisor.dtype())) return;
  for (std::int64_t index = 0; index < divisor.size(); ++index) {
    if (divisor.intAt(index) == 0) fail("integer division by zero, at element {}", index);
  }
}

void pointwise(KernelCall& call) {
  const Shape shape = call.resultShape();
  std::vector<DType> types;
  for (std::size_t index = 0; index < call.inputs.size(); ++index)
    types.push_back(call.input(index).dtype());
  const Program program = programOf(call.op, types);

  // Each value is read once, so an operator with very many operands holds few at a time.
  std::vector<TensorData> values(program.instructions.size());
  const auto take = [&](std::uint32_t index) {
    const Instruction& source = program.instructions[index];
    if (source.opcode != Opcode::Load) return std::move(values[index]);
    return broadcastTo(call.input(source.arguments[0]), shape, call.context);
  };
  for (std::size_t index = 0; index < values.size(); ++index) {
    const Instruction& instruction = program.instructions[index];
    if (instruction.opcode == Opcode::Load) continue;
    std::array<TensorData, 3> operands;
    std::transform(instruction.arguments.begin(),
                   instruction.arguments.begin() + arityOf(instruction.opcode), operands.begin(),
                   take);
    refuseZeroDivisor(instruction.opcode, operands[1]);
    const Loop loop =
        scalarLoop(instruction.opcode, program.operandType(instruction), instruction.type);
    TensorData& result = values[index] = call.context.allocate(instruction.type, shape);
    loop(result.mutableBytes(), operands[0].bytes().data(), operands[1].bytes().data(),
         operands[2].bytes().data(), static_cast<std::size_t>(result.size()));
  }
  call.results[0].tensor = take(program.stores[0].value);
}

}  // namespace

TensorData broadcastTo(const TensorData& tensor, const Shape& shape, const Context& context) {
  if (tensor.size() == elementCount(shape)) return tensor.reshaped(shape);
  TensorData result = context.allocate(tensor.dtype(), shape);
  copyStrided(result, tensor, shape,
              broadcastStrides(tensor.shape(), contiguousStrides(tensor.shape()), shape));
  return result;
}

TensorData castTo(const TensorData& tensor, DType dtype, const Context& context) {
  if (tensor.dtype() == dtype) return tensor;
  TensorData result = context.allocate(dtype, tensor.shape());
  scalarLoop(Opcode::Cast, tensor.dtype(), dtype)(result.mutableBytes(), tensor.bytes().data(),
                                                  nullptr, nullptr,
                                                  static_cast<std::size_t>(tensor.size()));
  return result;
}

void addPointwise(KernelTable& table) {
  for (const auto& def : repr::Registry::standard().operators()) {
    if (def->has(repr::Trait::Pointwise) && !def->body) table[def->name] = pointwise;
  }
}

}  // namespace nom::kernels
