// The scalar operations of a kernel program. Each is the function of that name in ScalarMath.h
// and, but for the shifts and FMod, the operator of that name in the table.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

// X(name, number of operands, the types that it is defined for)
// clang-format off
#define NOM_SCALAR_OPS(X) \
  X(Abs, 1, Numeric) X(Acos, 1, Floating) X(Acosh, 1, Floating) \
  X(Add, 2, Numeric) X(And, 2, Bool) X(Asin, 1, Floating) \
  X(Asinh, 1, Floating) X(Atan, 1, Floating) X(Atanh, 1, Floating) \
  X(BitwiseAnd, 2, Integral) X(BitwiseNot, 1, Integral) X(BitwiseOr, 2, Integral) \
  X(BitwiseXor, 2, Integral) X(Ceil, 1, Floating) X(Cos, 1, Floating) \
  X(Cosh, 1, Floating) X(Div, 2, Numeric) X(Equal, 2, Any) \
  X(Erf, 1, Floating) X(Exp, 1, Floating) X(Floor, 1, Floating) \
  X(FMod, 2, Numeric) X(Greater, 2, Numeric) X(GreaterOrEqual, 2, Numeric) \
  X(IsNaN, 1, Floating) X(Less, 2, Numeric) X(LessOrEqual, 2, Numeric) \
  X(Log, 1, Floating) X(Max, 2, Numeric) X(Min, 2, Numeric) \
  X(Mod, 2, Numeric) X(Mul, 2, Numeric) X(Neg, 1, Numeric) \
  X(Not, 1, Bool) X(Or, 2, Bool) X(Pow, 2, Numeric) \
  X(Relu, 1, Numeric) X(Round, 1, Floating) X(ShiftLeft, 2, Integral) \
  X(ShiftRight, 2, Integral) X(Sigmoid, 1, Floating) X(Sign, 1, Numeric) \
  X(Sin, 1, Floating) X(Sinh, 1, Floating) X(Softplus, 1, Floating) \
  X(Sqrt, 1, Floating) X(Sub, 2, Numeric) X(Tan, 1, Floating) \
  X(Tanh, 1, Floating) X(Xor, 2, Bool)
// clang-format on

namespace nom::kernels {

enum class Opcode : std::uint8_t {
  Load,
  Constant,
  Cast,
  Where,
  // Of a whole row.
  ReduceSum,
  ReduceMean,
  ReduceMax,
  ReduceMin,
#define NOM_ENUMERATOR(name, arity, types) name,
  NOM_SCALAR_OPS(NOM_ENUMERATOR)
#undef NOM_ENUMERATOR
};

constexpr bool isReduction(Opcode opcode) {
  return opcode >= Opcode::ReduceSum && opcode <= Opcode::ReduceMin;
}
/// Whether computing it again takes no longer than reading it back would.
bool isCheap(Opcode opcode);

std::string_view nameOf(Opcode opcode);
int arityOf(Opcode opcode);
std::optional<Opcode> opcodeNamed(std::string_view name);

}  // namespace nom::kernels
