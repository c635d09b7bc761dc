// The opcodes of a kernel program. ScalarOps.inc defines the scalar operations among them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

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
#define NOM_SCALAR_OP(name, ...) name,
#include "nomnigraph/Internal/ScalarOps.inc"
#undef NOM_SCALAR_OP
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
