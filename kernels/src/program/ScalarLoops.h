// A loop over contiguous elements for every instruction and type.
#pragma once

#include <cstddef>

#include "nomnigraph/Internal/Program.h"

namespace nom::kernels {

/// Reads as many of `a`, `b` and `c` as the instruction has operands. `result` may be one of them
/// if it has the same type.
using Loop = void (*)(void* result, const void* a, const void* b, const void* c, std::size_t count);

/// Throws if the operation is not defined for the type.
Loop scalarLoop(Opcode opcode, DType operand, DType result);

}  // namespace nom::kernels
