// What `$f` and `**a` stand for, once the operator is known.
#pragma once

#include <optional>

#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

/// `$f(...)` as a call of this operator. Nothing if that cannot take its arguments.
std::optional<Term> callOf(const repr::OpDef& def, const Term& anyOperator);

/// An attribute, or an operand that a rule can write as one.
struct Setting {
  /// With its default, if it is left out. No value for an operand that is no small constant.
  repr::Attribute attribute;
  repr::NodeRef operand;
  bool isGiven = false, isDefault = false, isRedundant = false;
};

/// Those of an operator that its pattern does not mention.
std::vector<Setting> otherSettings(repr::NodeRef op, const Term& call);
/// The name of one in which the two lists differ, or "".
std::string differingSetting(const std::vector<Setting>& a, const std::vector<Setting>& b);

}  // namespace nom::rules::detail
