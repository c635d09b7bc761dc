// From operators to a formula. Only continuous operators have one: no probe is evidence of where
// a comparison jumps.
#pragma once

#include "Formula.h"
#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::rules::meaning {

/// What is known of an operator that a formula can hold.
struct Admitted {
  /// Those that it may supply.
  Families families = 0;
  /// Its later operands are settings, such as axes or a shape.
  std::size_t dataOperands = SIZE_MAX;
  bool isGated = false;
};

/// Null for any other operator.
const Admitted* admitted(repr::NodeRef op);
/// Whether a value is a constant or a size, or a few pointwise operators away from such.
bool isFixed(repr::NodeRef value);

struct Translation {
  Formula formula;
  /// The values that its Leaf steps stand for.
  std::vector<repr::NodeRef> leaves;
  /// The constants that became numbers.
  std::vector<repr::NodeRef> uniforms;
  /// The coarsest element type of those.
  DType precision = DType::Float32;
  /// Whether some part of it is computed in a wider type than its input has.
  bool widens = false;
};

/// `root` as a function of `input`. Whatever is read and is neither fixed nor made by an operator
/// that `isInside` is a leaf. Throws an Error that says why there is no such formula.
Translation translate(repr::NodeRef root, repr::NodeRef input,
                      FunctionRef<bool(repr::NodeRef op)> isInside);

}  // namespace nom::rules::meaning
