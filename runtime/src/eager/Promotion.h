// From what a user wrote to an operation: one type, one device, and under a strict Recorder one
// shape.
#pragma once

#include "Cell.h"

namespace nom::eager {

using Operands = std::span<const ArrayLike>;

/// The type that PyTorch gives to an operation on these. `name` is for errors, here and below.
DType commonType(std::string_view name, Operands operands);
/// An array of this type; a number gives one of rank 0.
Array converted(std::string_view name, const ArrayLike& operand, DType dtype);
/// "Add(f32[2], 1.5)".
std::string describeCall(std::string_view name, Operands operands);

/// Checks that the operands go together, and sends the operation down the stack.
std::vector<Array> perform(const Operation& operation, std::vector<Array> operands);
/// The same, once the operands that share a type have this one.
std::vector<Array> performAs(DType shared, const Operation& operation, Operands operands);

/// Throws unless `target` may take a result of this type.
void requireStorable(std::string_view name, DType result, const Array& target);
/// Stores a new array in `target`, after conversion. Throws if `target` cannot take it.
void storeResult(std::string_view name, const Array& result, const Array& target,
                 bool mayResize = false);

}  // namespace nom::eager
