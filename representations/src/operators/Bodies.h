// What the composite layers share: checks on operands, and shapes as values.
#pragma once

#include <string_view>

#include "Rows.h"

namespace nom::repr::rows {

void addAttention(Table& table);
void addEinsum(Table& table);
void addLosses(Table& table);
void addRearrangements(Table& table);
void addResize(Table& table);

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

/// The size of an axis, as a list of one element. It is a constant where the size is one.
Val extent(Val x, std::size_t axis);
/// The sizes of the axes from `first` up to but without `end`, each as by `extent`.
std::vector<NodeRef> extents(Val x, std::size_t first, std::size_t end);
/// 0, 1, ... for each position of an axis.
Val positions(Val x, std::size_t axis);
/// `x` in the shape that these lists give together. A 0 is a size like any other.
Val reshape(Val x, const std::vector<NodeRef>& sizes);
Val transpose(Val x, Ints permutation);
Val unsqueeze(Val x, const Ints& axes);
/// A 16-bit float as a float32, so that a formula rounds once. Anything else as it is.
Val widened(Val x);

}  // namespace nom::repr::rows
