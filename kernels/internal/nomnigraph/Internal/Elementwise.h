// The CPU's loops one by one, for arrays so small that binding a kernel program would cost more.
#pragma once

#include <cstddef>

#include "nomnigraph/Representations/Operators.h"

namespace nom::kernels {

struct Elementwise {
  /// Over contiguous elements. Reads `arity` operands.
  void (*loop)(void* result, const void*, const void*, const void*, std::size_t count) = nullptr;
  std::size_t arity = 0;
  DType result = DType::Unknown;
};

/// For operands that all have this type. It has no loop unless the operator is one instruction of
/// a kernel program, and cannot fail.
Elementwise findElementwise(const repr::OpDef& def, DType dtype);

}  // namespace nom::kernels
