#include "nomnigraph/Internal/ScalarOps.h"

#include <algorithm>
#include <array>

namespace nom::kernels {
namespace {

struct Row {
  std::string_view name;
  int arity;
};

constexpr std::array kRows{
    Row{"Load", 0},      Row{"Constant", 0},   Row{"Cast", 1},      Row{"Where", 3},
    Row{"ReduceSum", 1}, Row{"ReduceMean", 1}, Row{"ReduceMax", 1}, Row{"ReduceMin", 1},
#define NOM_SCALAR_OP(name, arity, ...) Row{#name, arity},
#include "nomnigraph/Internal/ScalarOps.inc"
#undef NOM_SCALAR_OP
};

}  // namespace

bool isCheap(Opcode opcode) {
  using enum Opcode;
  constexpr std::array kCheap{
      Load,  Constant, Cast,        Where, Abs, Add, And, Equal, Greater, GreaterOrEqual,
      IsNaN, Less,     LessOrEqual, Max,   Min, Mul, Neg, Not,   Or,      Relu,
      Sub,   Xor};
  return std::ranges::count(kCheap, opcode) > 0;
}

std::string_view nameOf(Opcode opcode) { return kRows[static_cast<std::size_t>(opcode)].name; }

int arityOf(Opcode opcode) { return kRows[static_cast<std::size_t>(opcode)].arity; }

std::optional<Opcode> opcodeNamed(std::string_view name) {
  const auto* const row = std::ranges::find(kRows, name, &Row::name);
  if (row == kRows.end() || row->arity == 0) return std::nullopt;
  return static_cast<Opcode>(row - kRows.begin());
}

}  // namespace nom::kernels
