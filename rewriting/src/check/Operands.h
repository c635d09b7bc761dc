// Made-up attributes and operands that an operator is likely to accept, away from its defaults.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "nomnigraph/Internal/Dice.h"
#include "nomnigraph/Representations/Operators.h"

namespace nom::rules::detail {

/// An operator in the making.
struct Site {
  const repr::OpDef* def = nullptr;
  /// The operands that it has so far.
  std::vector<repr::NodeRef> operands;
  /// The shape of the first one that holds data.
  Shape subject;
  /// The rank that its user wants of its result.
  std::optional<std::size_t> resultRank;
  /// The shapes of the values that were made before it.
  const std::vector<Shape>* earlier = nullptr;
};

/// For an attribute, or an operand that can be written as one.
repr::AttributeValue drawSetting(Dice& dice, const Site& site, std::string_view name,
                                 repr::AttributeKind kind);
/// One element of such a list.
std::int64_t drawElement(Dice& dice, const Site& site, std::string_view name,
                         repr::AttributeKind kind);
/// The shape of the next operand, where the operator has firm demands on it.
std::optional<Shape> drawOperandShape(Dice& dice, const Site& site);
/// What an operand of a quantised operator is, by ONNX's names for them.
enum class QuantizedPart : std::uint8_t { None, Elements, Scale, ZeroPoint };
QuantizedPart quantizedPart(const repr::OpDef& def, const repr::OperandDef& operand);
/// A scale or a zero point: mostly a scalar, and else one for each position of the second axis.
TensorData drawQuantization(Dice& dice, const Site& site, DType dtype);

TensorData drawIndices(Dice& dice, const Site& site, const Shape& shape);

}  // namespace nom::rules::detail
