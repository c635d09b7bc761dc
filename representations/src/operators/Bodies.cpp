#include "Bodies.h"

#include <algorithm>

#include "nomnigraph/Internal/Text.h"

namespace nom::repr::rows {

bool conflict(const Dim& a, const Dim& b) { return a.isConstant() && b.isConstant() && a != b; }

void requireDims(const MetaCall& call, std::size_t index, const Dims& dims) {
  if (!call.has(index) || !call.type(index).hasRank()) return;
  const Type& type = call.type(index);
  if (std::ranges::equal(type.dims(), dims, std::not_fn(conflict))) return;
  fail("its operand '{}' must be {}, but is {}", call.op.getDef().operandAt(index)->name,
       toString(Type(type.dtype(), dims)), toString(type));
}

void requireOneElement(const MetaCall& call, std::size_t index) {
  if (!call.has(index) || !call.type(index).hasRank()) return;
  if (!conflict(product(call.type(index).dims()), 1)) return;
  fail("its operand '{}' must be one element, but is {}", call.op.getDef().operandAt(index)->name,
       toString(call.type(index)));
}

Dim evenShare(const Dim& whole, const Dim& parts, std::string_view what) {
  Dim share = floorDiv(whole, parts);
  if (parts.constant().value_or(1) < 1 || conflict(share * parts, whole)) {
    fail("cannot divide {} into {} {}", toString(whole), toString(parts), what);
  }
  return share;
}

const std::string& choiceOf(const NeuralNetOperator& op, const char* name) {
  const std::vector<Choice>& choices = op.getDef().findAttribute(name)->choices;
  const std::string& value = op.getString(name);
  if (std::ranges::count(choices, value, &Choice::value) == 0) {
    fail("its {} cannot be '{}'; the choices are {}", name, value,
         join(choices, ", ", &Choice::value));
  }
  return value;
}

std::vector<NodeRef> extents(Val x, std::size_t first, std::size_t end) {
  std::vector<NodeRef> sizes;
  for (std::size_t axis = first; axis < end; ++axis) sizes.push_back(extent(x, axis));
  return sizes;
}

Val widened(Val x) { return isHalf(knownDType(x)) ? cast(x, DType::Float32) : x; }

}  // namespace nom::repr::rows
