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

/// The dimensions of an operand that must have this rank. They are unknown where its rank is.
Dims rankedDims(const MetaCall& call, std::size_t index, std::size_t rank);
/// Throws if the operand is known to hold an integer below `low` or above `high`.
void requireWithin(const MetaCall& call, std::size_t index, const Dim& low, const Dim& high);
/// The one element of an integer operand. Throws if it is known to be less than `least`.
Dim sizeIn(const MetaCall& call, std::size_t index, std::int64_t least = 0);
/// An integer attribute. Throws unless it is in [least, 2^31).
std::int64_t boundedInt(const NeuralNetOperator& op, const char* name, std::int64_t least = 1);
/// What the meta function of a standard operator gives for some of these operands, and for the
/// same attributes.
Type typeAs(const char* name, const MetaCall& call, std::initializer_list<std::size_t> indices);

// For bodies.

/// The sizes of the axes from `first` up to but without `end`, each as by `extent`.
std::vector<NodeRef> extents(Val x, std::size_t first, std::size_t end);
/// 0, 1, ... for each position of an axis.
inline Val positions(Val x, std::size_t axis) { return x.builder().positions(extent(x, axis)); }
/// A 16-bit float as a float32, so that a formula rounds once. Anything else as it is.
Val widened(Val x);

inline Val choose(Val condition, NodeRef then, NodeRef otherwise) {
  return make("Where", condition, {then, otherwise});
}
inline Val take(Val x, NodeRef indices, std::int64_t axis = 0) {
  return make("Gather", x, {indices}, {{"axis", axis}});
}
inline Val take(Val x, std::int64_t index, std::int64_t axis = 0) {
  return take(x, x.builder().integer(index), axis);
}
/// The positions of an axis from one extent up to another.
inline Val partOf(Val x, std::int64_t axis, NodeRef start, NodeRef end) {
  return x.builder().slice(x, start, end, {axis});
}
inline Val bounded(Val x, NodeRef low, NodeRef high) {
  return make("Min", make("Max", x, {low}), {high});
}
/// A tensor of one element as a scalar.
Val single(Val x);
/// A scalar in the shape that these lists of sizes give together.
inline Val filled(Val scalar, const std::vector<NodeRef>& sizes) {
  return make("Expand", scalar, {scalar.builder().concat(sizes)});
}
Val reversed(Val x, std::int64_t axis);
/// The product of some extents.
Val volumeOf(Builder& builder, const std::vector<NodeRef>& sizes);
/// For each axis of a row-major space with these extents: the position along it of every element.
std::vector<Val> coordinatesIn(Builder& builder, const std::vector<NodeRef>& sizes);
/// A standard composite, or its body if the module's opset is too old for it.
Results spelled(Builder& builder, const char* name, const std::vector<NodeRef>& operands,
                Attributes attributes = {}, std::size_t resultCount = 1);
/// Those of an operator's attributes that were given and have one of these names.
Attributes attributesNamed(const NeuralNetOperator& op,
                           std::initializer_list<std::string_view> names);
/// The operand, or else a value that stands for none.
Val optionalOperand(const BodyCall& call, std::size_t index);

}  // namespace nom::repr::rows
