// What the composite layers share: checks on operands, and shapes as values.
#pragma once

#include <string_view>

#include "Rows.h"

namespace nom::repr::rows {

// For meta functions.

/// Whether both are constants, and not the same one.
bool conflict(const Dim& a, const Dim& b);
/// Throws if the operand is given and is known not to have these dimensions.
void requireDims(const MetaCall& call, std::size_t index, const Dims& dims);
/// Throws if the operand is given and is known not to hold exactly one element.
void requireOneElement(const MetaCall& call, std::size_t index);
/// `whole / parts`. Throws if that is known to leave a remainder.
Dim evenShare(const Dim& whole, const Dim& parts, std::string_view what);
/// A string attribute. Throws unless it is one of its choices.
const std::string& choiceOf(const NeuralNetOperator& op, const char* name);

// For bodies.

/// The sizes of the axes from `first` up to but without `end`, each as by `extent`.
std::vector<NodeRef> extents(Val x, std::size_t first, std::size_t end);
/// 0, 1, ... for each position of an axis.
inline Val positions(Val x, std::size_t axis) { return x.builder().positions(extent(x, axis)); }
/// A 16-bit float as a float32, so that a formula rounds once. Anything else as it is.
Val widened(Val x);

}  // namespace nom::repr::rows
