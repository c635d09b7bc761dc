// What the names of a rule stand for in one match.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "nomnigraph/Internal/Term.h"

namespace nom::rules::detail {

struct Binding {
  bool isBound = false;
  repr::NodeRef value;
  /// A list of operands: `count` in-edges of the operator `value`, from this one.
  EdgeId firstEdge = kNoId;
  std::size_t count = 0;
  /// A list of values that are no operator's operands, in the place of those.
  const std::vector<repr::NodeRef>* list = nullptr;
  repr::AttributeValue attribute;
  /// The rank of the operand whose attribute it is, where that is known.
  std::optional<std::size_t> rank;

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
