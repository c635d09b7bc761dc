// Loops over float32 in the widest vectors that the processor has.
#pragma once

#include "program/ScalarLoops.h"

namespace nom::kernels {

/// Null for an operation that has none.
Loop simdLoop(Opcode opcode);

}  // namespace nom::kernels
