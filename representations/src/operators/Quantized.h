// What ONNX's quantised operators share with those of ONNX Runtime.
#pragma once

#include "Bodies.h"

namespace nom::repr::rows {

/// A scale or a zero point: no weight, and one of the things that `...` covers in a pattern.
inline In setting(const char* name) { return In(name).as(Kind::Tensor).untrained(); }

Type quantizedType(const MetaCall& call);
Type dequantizedType(const MetaCall& call);

/// Throws unless the operand holds 8-bit integers, of the same type as its zero point.
void requireBytes(const MetaCall& call, std::size_t index, std::size_t zeroPoint);
/// Throws unless the operand has one element, or one for each row or column of a product's factor.
void requireFitsFactor(const MetaCall& call, std::size_t index, std::size_t factor, bool byRows);
/// The scale of each row of a product, and of each column, made to broadcast against it.
Val productScale(Val ofRows, Val ofColumns);

/// The quantised elements for a number of steps from the zero point, which may be absent.
Val fromSteps(Val steps, Val zeroPoint, DType dtype);
/// The steps from the zero point, as floats.
Val toSteps(Val x, Val zeroPoint);

}  // namespace nom::repr::rows
