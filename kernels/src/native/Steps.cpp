#include "Steps.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <optional>

namespace nom::kernels::native {
namespace {

#define NOM_VECTOR inline

Floats allBits(std::uint32_t bits) { return {nullptr, bits}; }
Floats all(float value) { return allBits(std::bit_cast<std::uint32_t>(value)); }
Floats add(Floats a, Floats b) { return apply(Op::Add, 0, {a, b}); }
Floats sub(Floats a, Floats b) { return apply(Op::Sub, 0, {a, b}); }
Floats mul(Floats a, Floats b) { return apply(Op::Mul, 0, {a, b}); }
Floats divide(Floats a, Floats b) { return apply(Op::Div, 0, {a, b}); }
Floats mulAdd(Floats a, Floats b, Floats c) { return apply(Op::MulAdd, 0, {a, b, c}); }
Floats bitAnd(Floats a, Floats b) { return apply(Op::And, 0, {a, b}); }
Floats bitOr(Floats a, Floats b) { return apply(Op::Or, 0, {a, b}); }
Floats bitXor(Floats a, Floats b) { return apply(Op::Xor, 0, {a, b}); }
Floats subInts(Floats a, Floats b) { return apply(Op::SubInts, 0, {a, b}); }
Floats intsToFloats(Floats a) { return apply(Op::IntsToFloats, 0, {a}); }
Floats atMost(Floats x, float bound) { return apply(Op::Min, 0, {all(bound), x}); }
Floats atLeast(Floats x, float bound) { return apply(Op::Max, 0, {all(bound), x}); }
Floats compare(Comparison how, Floats a, Floats b) { return apply(Op::Compare, how, {a, b}); }
Floats choose(Floats mask, Floats yes, Floats no) { return apply(Op::Select, 0, {mask, yes, no}); }
/// A mask counts by its sign bit.
Floats ifNegative(Floats x, Floats yes, Floats no) { return choose(x, yes, no); }
Floats squareRoot(Floats a) { return apply(Op::Sqrt, 0, {a}); }
Floats ifLess(Floats a, Floats b, Floats yes, Floats no) {
  return choose(compare(kLess, a, b), yes, no);
}
template <int kBits>
Floats shiftLeft(Floats a) {
  return apply(Op::ShiftLeft, kBits, {a});
}
template <int kBits>
Floats shiftRight(Floats a) {
  return apply(Op::ShiftRight, kBits, {a});
}

#include "cpu/Formulas-inl.h"

Floats negation(Floats mask) { return bitXor(mask, allBits(UINT32_MAX)); }

/// All ones are a NaN too.
Floats extreme(Op op, Floats a, Floats b) {
  const Floats chosen = apply(op, 0, {a, b});
  return bitOr(chosen, compare(kUnordered, a, a));
}

Floats vectorSign(Floats a) {
  return ifLess(all(0), a, all(1), ifLess(a, all(0), all(-1), vectorAbs(a)));
}

/// As scalar::Cast: it wraps, until it stops at the limits of 64 bits.
Floats wrappedToByte(Floats a, DType type) {
  const Floats isHuge = compare(kLessOrEqual, all(type == DType::Int8 ? 0x1p63F : 0x1p64F), a);
  return bytesToFloats(bitOr(apply(Op::FloatsToInts, 0, {a}), isHuge), type);
}

bool isByte(DType type) { return type == DType::Int8 || type == DType::UInt8; }

/// Nothing for an operation that has no native form.
std::optional<Floats> pointwise(Opcode opcode, bool onBools, bool givesBool, Floats a, Floats b,
                                Floats c) {
  using enum Opcode;
  switch (opcode) {
    case Add: return add(a, b);
    case Sub: return sub(a, b);
    case Mul: return mul(a, b);
    case Div: return divide(a, b);
    case Max: return extreme(Op::Max, a, b);
    case Min: return extreme(Op::Min, a, b);
    case Neg: return vectorNeg(a);
    case Abs: return vectorAbs(a);
    case Relu: return vectorRelu(a);
    case Sign: return vectorSign(a);
    case Sqrt: return squareRoot(a);
    case Floor: return apply(Op::Round, kDown, {a});
    case Ceil: return apply(Op::Round, kUp, {a});
    case Round: return apply(Op::Round, kToEven, {a});
    case Exp: return vectorExp(a);
    case Log: return vectorLog(a);
    case Tanh: return vectorTanh(a);
    case Erf: return vectorErf(a);
    case Sigmoid: return vectorSigmoid(a);
    case Softplus: return vectorSoftplus(a);
    case Less: return compare(kLess, a, b);
    case LessOrEqual: return compare(kLessOrEqual, a, b);
    case Greater: return compare(kLess, b, a);
    case GreaterOrEqual: return compare(kLessOrEqual, b, a);
    case Equal: return onBools ? negation(bitXor(a, b)) : compare(kEqual, a, b);
    case IsNaN: return compare(kUnordered, a, a);
    case And: return bitAnd(a, b);
    case Or: return bitOr(a, b);
    case Xor: return bitXor(a, b);
    case Not: return negation(a);
    case Where: return choose(a, b, c);
    case Cast: return givesBool ? negation(compare(kEqual, a, all(0))) : bitAnd(a, all(1));
    default: return std::nullopt;
  }
}

Floats combine(Opcode reduction, Floats a, Floats b) {
  if (reduction == Opcode::ReduceMax) return extreme(Op::Max, a, b);
  return reduction == Opcode::ReduceMin ? extreme(Op::Min, a, b) : add(a, b);
}

Floats vectorOf(Floats value, int index) {
  return {value.steps, value.first + static_cast<std::uint32_t>(index)};
}

}  // namespace

Floats source(Steps& steps, Op op, std::uint32_t detail, int count) {
  const Floats result{&steps, static_cast<std::uint32_t>(steps.size()),
                      static_cast<std::uint8_t>(count)};
  for (std::uint8_t vector = 0; vector < result.count; ++vector)
    steps.push_back({op, vector, detail});
  return result;
}

Floats constant(Steps& steps, float value) {
  return source(steps, Op::Constant, std::bit_cast<std::uint32_t>(value));
}

Floats apply(Op op, std::uint32_t detail, std::initializer_list<Floats> operands) {
  Steps& steps = *std::ranges::find_if(operands, &Floats::steps)->steps;
  std::array<Floats, 3> placed;
  std::ranges::transform(operands, placed.begin(), [&](Floats operand) {
    return operand.steps ? operand : source(steps, Op::Constant, operand.first);
  });
  const Floats result =
      source(steps, op, detail, std::ranges::max(operands, {}, &Floats::count).count);
  for (std::uint32_t vector = 0; vector < result.count; ++vector) {
    for (std::size_t index = 0; index < operands.size(); ++index)
      steps[result.first + vector].operands[index] =
          placed[index].first + (placed[index].count > 1 ? vector : 0);
  }
  return result;
}

Floats bytesToFloats(Floats lanes, DType type) {
  return intsToFloats(type == DType::Int8 ? shiftRight<24>(shiftLeft<24>(lanes))
                                          : bitAnd(lanes, allBits(0xff)));
}

bool isSupported(const Program& program, const Instruction& instruction) {
  const auto isPlain = [](DType type) { return type == DType::Float32 || type == DType::Bool; };
  const auto isNarrowFloat = [](DType type) { return isByte(type) || type == DType::Float16; };
  const DType from = instruction.operands().empty() ? instruction.type
                                                    : program.operandType(instruction),
              to = instruction.type;
  if (!isPlain(from) || !isPlain(to)) {
    if (instruction.opcode == Opcode::Constant) return to == DType::Float16;
    if (instruction.opcode == Opcode::Load) return isNarrowFloat(to) || to == DType::Int32;
    return instruction.opcode == Opcode::Cast &&
           (to == DType::Float32 ? isNarrowFloat(from) || from == DType::Int32
                                 : from == DType::Float32 && isNarrowFloat(to));
  }
  if (instruction.operands().empty() || isReduction(instruction.opcode)) return true;
  Steps trial;
  const Floats any = constant(trial, 0);
  return pointwise(instruction.opcode, program.operandType(instruction) == DType::Bool, false, any,
                   any, any)
      .has_value();
}

Floats compute(Steps& steps, const Program& program, const Instruction& instruction,
               const std::vector<Floats>& values) {
  const bool givesBool = instruction.type == DType::Bool;
  if (instruction.opcode == Opcode::Constant) {
    const auto bits = static_cast<std::uint32_t>(instruction.bits);
    if (instruction.type == DType::Float16)
      return constant(steps,
                      static_cast<float>(std::bit_cast<Float16>(static_cast<std::uint16_t>(bits))));
    return source(steps, Op::Constant, givesBool && bits != 0 ? UINT32_MAX : bits);
  }
  const auto& [a, b, c] = instruction.arguments;
  if (isByte(instruction.type)) return wrappedToByte(values[a], instruction.type);
  if (instruction.type == DType::Float16) return apply(Op::RoundToHalves, 0, {values[a]});
  if (instruction.opcode == Opcode::Cast && !givesBool &&
      program.operandType(instruction) != DType::Bool)
    return values[a];
  return pointwise(instruction.opcode, program.operandType(instruction) == DType::Bool, givesBool,
                   values[a], values[b], values[c])
      .value();
}

float neutralOf(Opcode reduction) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return reduction == Opcode::ReduceMax   ? -kInfinity
         : reduction == Opcode::ReduceMin ? kInfinity
                                          : 0;
}

Floats accumulate(Opcode reduction, Floats total, Floats value) {
  std::vector<Floats> waiting;
  waiting.reserve(std::size_t{2} * value.count);
  for (int index = 0; index < value.count; ++index) waiting.push_back(vectorOf(value, index));
  for (std::size_t next = 0; next + 1 < waiting.size(); next += 2)
    waiting.push_back(combine(reduction, waiting[next], waiting[next + 1]));
  return combine(reduction, waiting.back(), total);
}

Floats acrossLanes(Opcode reduction, Floats total, int lanes) {
  for (auto distance = static_cast<std::uint32_t>(lanes) / 2; distance > 0; distance /= 2)
    total = combine(reduction, total, apply(Op::Swap, distance, {total}));
  // Which of 0 and -0 wins depends on the order, and so on the lane.
  return apply(Op::FirstLane, 0, {total});
}

}  // namespace nom::kernels::native
