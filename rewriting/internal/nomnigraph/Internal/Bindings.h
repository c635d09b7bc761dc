// What the names of a rule stand for in one match.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

struct Binding {
  bool isBound = false;
  /// `value` is a constant that `like` worked out, and lies in another module.
  bool isSolved = false;
  repr::NodeRef value;
  /// A list of operands: `count` in-edges of the operator `value`, from this one.
  EdgeId firstEdge = kNoId;
  std::size_t count = 0;
  /// A list of values that are no operator's operands, in the place of those.
  const std::vector<repr::NodeRef>* list = nullptr;
  repr::AttributeValue attribute;
  /// The rank of the operand whose attribute it is, where that is known.
  std::optional<std::size_t> rank;
  /// What each element of a list that is left out counts as.
  std::optional<std::int64_t> defaultElement;
  /// Of `$f`.
  const repr::OpDef* def = nullptr;
  /// Of `**a`: the pattern that matched the operator `value`.
  const Term* call = nullptr;

  std::vector<repr::NodeRef> values() const {
    if (list) return *list;
    std::vector<repr::NodeRef> all;
    for (EdgeId edge = firstEdge; all.size() < count; edge = value.topology().nextIn(edge)) {
      all.push_back(value.sibling(value.topology().tail(edge)));
    }
    return all;
  }
};

struct Bindings {
  explicit Bindings(const std::vector<Variable>& names) : variables(&names), slots(names.size()) {}

  SlotKind kindOf(Slot slot) const { return (*variables)[slot].kind; }
  /// Whether the name is on the side of a `|` that did not match, or is that of an attribute which
  /// is left out and has no default.
  bool lacks(Slot slot) const {
    const Binding& each = slots[slot];
    return (*variables)[slot].isOptional &&
           (!each.isBound ||
            (kindOf(slot) == SlotKind::Attribute && !repr::hasValue(each.attribute)));
  }
  void require(Slot slot) const {
    if (lacks(slot) && !slots[slot].isBound)
      throw repr::Refusal(
          repr::Refusal::Cause::Type,
          "the result needs '" + (*variables)[slot].name + "', which this match lacks");
  }
  const Binding& operator[](Slot slot) const { return slots[slot]; }
  Binding& operator[](Slot slot) { return slots[slot]; }

  const std::vector<Variable>* variables;
  std::vector<Binding> slots;
  /// The model's, or 0.
  int opset = 0;
  /// As RuleDef has it.
  bool trustsNames = true;
};

}  // namespace nom::rules::detail
