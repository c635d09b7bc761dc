// The Builder's calls for operators that bodies, gradients and lowerings all need.
#include <algorithm>
#include <map>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Opsets.h"
#include "nomnigraph/Representations/Builder.h"

namespace nom::repr {

Val Builder::cast(NodeRef x, DType to) {
  if (nn::getType(x).dtype() == to) return {*this, x};
  return op("Cast", {x}, {{"to", static_cast<std::int64_t>(to)}});
}

Val Builder::castLike(NodeRef x, NodeRef like) {
  const DType dtype = nn::getType(like).dtype();
  return dtype == DType::Unknown ? op(operatorNamed("CastLike"), {x, like}) : cast(x, dtype);
}

Val Builder::extent(NodeRef x, std::int64_t axis) {
  if (const Type& type = nn::getType(x); type.hasRank()) {
    if (const auto known = type.dims()[wrapAxis(axis, type.rank())].constant())
      return ints({*known});
  }
  return op("Gather", {shape(x), ints({axis})});
}

Val Builder::positions(NodeRef end) {
  // No shortcut is to store the whole list.
  return op(operatorNamed("Range"), {integer(0), op("Squeeze", {end, ints({0})}), integer(1)});
}

Val Builder::list(const std::vector<NodeRef>& scalars) {
  std::vector<NodeRef> parts;
  parts.reserve(scalars.size());
  for (const NodeRef scalar : scalars) parts.push_back(unsqueeze(scalar, {0}));
  return concat(parts);
}

Val Builder::concat(const std::vector<NodeRef>& parts, std::int64_t axis) {
  if (parts.size() < 2) return parts.empty() ? ints({}) : Val(*this, parts.front());
  return op("Concat", parts, {{"axis", axis}});
}

Val Builder::reshape(NodeRef x, NodeRef sizes) {
  // Opsets below 14 have no allowzero, so it is asked for only where a size may be 0.
  const auto isNotZero = [](const Dim& size) { return size.constant().value_or(0) != 0; };
  const std::optional<Dims> known = elementsOf(sizes);
  if (known && std::ranges::all_of(*known, isNotZero)) return op("Reshape", {x, sizes});
  return op("Reshape", {x, sizes}, {{"allowzero", 1}});
}

Val Builder::unsqueeze(NodeRef x, const Ints& axes) {
  return axes.empty() ? Val(*this, x) : op("Unsqueeze", {x, ints(axes)});
}

Val Builder::transpose(NodeRef x, Ints permutation) {
  if (permutation == axisRange(0, std::ssize(permutation))) return {*this, x};
  return op("Transpose", {x}, {{"perm", std::move(permutation)}});
}

Val Builder::slice(NodeRef x, NodeRef starts, NodeRef ends, const Ints& axes) {
  return op("Slice", {x, starts, ends, ints(axes)});
}

Val Builder::copy(NodeRef x) { return op(operatorNamed("Identity"), {x}); }

Val Builder::attribute(const AttributeRef& reference) {
  // By ONNX's numbers for the types of attributes.
  static const std::map<int, std::string> kNames{
      {1, "value_float"}, {2, "value_int"}, {6, "value_floats"}, {7, "value_ints"}};
  const auto name = kNames.find(reference.type);
  if (name == kNames.end())
    throw Refusal(Refusal::Cause::Type, fmt::format("'{}' cannot be an operand", reference.name));
  const Val made = op(operatorNamed("Constant"), {}, {{name->second, reference}});
  nn::get<Tensor>(made)->setType(
      Type(name->second.starts_with("value_int") ? DType::Int64 : DType::Float32));
  return made;
}

void Builder::give(const std::vector<NodeRef>& results) {
  for (const NodeRef value : results)
    output(nn::isReturnedBy(value, block()) ? NodeRef(copy(value)) : value);
}

std::vector<NodeRef> Builder::loop(NodeRef trips, const std::vector<NodeRef>& initial,
                                   LoopBody body, std::vector<Type> types) {
  std::vector<NodeRef> operands{trips, integer(1, DType::Bool)};
  for (const NodeRef each : initial) {
    // A body hands a sequence on through an Identity.
    if (isSequence(each)) requireOpset("a Loop over a sequence", 14, module_->opset);
    if (types.size() < operands.size() - 1) types.push_back(nn::getType(each).withoutSizes());
    operands.push_back(each);
  }
  const NodeRef made = begin(operatorNamed("Loop"), operands);
  Builder inner = addBlock(made, "body");
  const NodeRef trip = inner.input("", {DType::Int64, {}});
  const NodeRef goesOn = inner.input("", {DType::Bool, {}});
  std::vector<NodeRef> carried;
  for (Type& type : types) {
    // What the first trip gets need not hold of the next.
    if (type.kind() == Type::Kind::Sequence) type = type.withoutSizes();
    carried.push_back(inner.input("", std::move(type)));
  }
  const std::vector<NodeRef> results = body(inner, trip, carried);
  inner.give({goesOn});
  inner.give(results);
  return finish(made, results.size());
}

Val make(std::string_view name, Val first, std::initializer_list<NodeRef> others,
         Attributes attributes) {
  std::vector<NodeRef> operands{first};
  operands.insert(operands.end(), others);
  return first.builder().op(operatorNamed(name), operands, std::move(attributes));
}

}  // namespace nom::repr
