// PyTorch's rules for the element type of a result, for TorchScript and for eager arrays.
#pragma once

#include <array>

#include "nomnigraph/Representations/DType.h"

namespace nom::transforms::lowering {

/// PyTorch's promote_types.
DType promoteTypes(DType a, DType b);
/// Tensors with axes count first, then those without, then numbers.
DType promoteInTiers(const std::array<DType, 3>& tiers);
/// 0 for bool, 1 for an integer, 2 for a float.
int categoryOf(DType dtype);
/// float32 for what is not floating.
inline DType floating(DType dtype) { return isFloating(dtype) ? dtype : DType::Float32; }
/// The type in which PyTorch computes, which is wider for 16-bit floats and for bool.
DType working(DType dtype);

}  // namespace nom::transforms::lowering
