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

NarrowRounding roundingOf(const repr::NeuralNetOperator& cast) {
  using enum NarrowRounding::Mode;
  const std::string& mode = cast.getString("round_mode");
  if (mode != "up" && mode != "down" && mode != "nearest")
    fail("its round_mode cannot be '{}'", mode);
  return {cast.getInt("saturate") != 0, mode == "up" ? Up : mode == "down" ? Down : Nearest};
}

void pointwise(KernelCall& call) {
  const Shape shape = call.resultShape();
  if (call.op.getDef().has(repr::Trait::Converts)) {
    const DType to = call.resultType().dtype();
    call.results[0].tensor = castTo(call.input(0), to, call.context,
                                    isNarrow(to) ? roundingOf(call.op) : NarrowRounding());
    return;
  }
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
  if (isNarrow(tensor.dtype())) {
    return castTo(broadcastTo(castTo(tensor, DType::Float32, context), shape, context),
                  tensor.dtype(), context, {.saturates = false});
  }
  TensorData result = context.allocate(tensor.dtype(), shape);
  copyStrided(result, tensor, shape,
              broadcastStrides(tensor.shape(), contiguousStrides(tensor.shape()), shape));
  return result;
}

TensorData castTo(const TensorData& tensor, DType dtype, const Context& context,
                  const NarrowRounding& rounding) {
  if (tensor.dtype() == dtype) return tensor;
  if (isNarrow(tensor.dtype())) {
    TensorData floats = context.allocate(DType::Float32, tensor.shape());
    decodeNarrow(floats.mutableValues<float>(), tensor);
    return castTo(floats, dtype, context, rounding);
  }
  TensorData result = context.allocate(dtype, tensor.shape());
  if (isNarrow(dtype)) {
    if (tensor.dtype() == DType::Float32) {
      encodeNarrow(result, tensor.values<float>(), rounding);
    } else {
      // A double lacks the lowest bits of a large integer, which are all that a narrow one keeps.
      const bool wraps = isIntegral(tensor.dtype()) && isNarrowInteger(dtype);
      const TensorData wide =
          castTo(wraps ? castTo(tensor, DType::UInt8, context) : tensor, DType::Float64, context);
      encodeNarrow(result, wide.values<double>(), {rounding.saturates, rounding.mode, wraps});
    }
    return result;
  }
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
