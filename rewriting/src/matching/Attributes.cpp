// The part of the Matcher that compares numbers, constants and attributes.
#include <algorithm>
#include <cmath>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Matcher.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;
using Cause = Miss::Cause;
using Rank = std::optional<std::size_t>;

constexpr double kTolerance = 1e-4;

double roundedTo(DType dtype, double value) {
  switch (dtype) {
    case DType::Float32: return static_cast<float>(value);
    case DType::Float16: return static_cast<float>(Float16(value));
    case DType::BFloat16: return static_cast<float>(BFloat16(value));
    default: return value;
  }
}

bool isFloatEqual(const Number& wanted, double actual, DType dtype) {
  const double rounded = roundedTo(dtype, wanted.value);
  if (std::isnan(rounded)) return std::isnan(actual);
  if (rounded == actual && std::signbit(rounded) == std::signbit(actual)) return true;
  return wanted.isApproximate && std::isfinite(wanted.value) &&
         std::abs(actual - wanted.value) <= kTolerance * std::abs(wanted.value);
}

bool isIntegerEqual(const Number& wanted, std::int64_t actual) {
  return wanted.isInteger ? wanted.integer == actual : wanted.value == static_cast<double>(actual);
}

bool isAllEqual(const Number& wanted, const TensorData& data) {
  if (!isComputable(data.dtype()) || data.size() == 0) return false;
  if (isUnsigned(data.dtype()) && wanted.value < 0) return false;
  for (std::int64_t at = 0; at < data.size(); ++at) {
    const bool same = isFloating(data.dtype())
                          ? isFloatEqual(wanted, data.doubleAt(at), data.dtype())
                          : isIntegerEqual(wanted, data.intAt(at));
    if (!same) return false;
  }
  return true;
}

/// Whether a pointwise operator's result would have the same shape if `constant` were a scalar.
bool leavesShape(NodeRef op, NodeRef constant) {
  const Shape& shape = nn::getConstant(constant)->shape();
  if (shape.empty() || !nn::hasTrait(op, Trait::Pointwise)) return true;
  return std::ranges::any_of(nn::getInputs(op), [&](NodeRef other) {
    const Type& type = nn::getType(other);
    if (other == constant || !type.hasRank() || type.rank() < shape.size()) return false;
    return std::equal(shape.rbegin(), shape.rend(), type.dims().rbegin(),
                      [](std::int64_t size, const Dim& dim) { return size == 1 || dim == size; });
  });
}

bool isAxis(AttributeKind kind) {
  return kind == AttributeKind::Axis || kind == AttributeKind::Axes ||
         kind == AttributeKind::ResultAxes;
}

std::int64_t wrapped(std::int64_t axis, Rank rank) {
  return axis < 0 && rank ? axis + static_cast<std::int64_t>(*rank) : axis;
}

/// Equal, or the same axes counted from different ends of a tensor of one rank.
bool isSame(const AttributeValue& a, const AttributeValue& b, Rank rank) {
  const auto sameAxis = [&](std::int64_t x, std::int64_t y) {
    return wrapped(x, rank) == wrapped(y, rank);
  };
  if (a.index() != b.index()) return false;
  if (const auto* axis = std::get_if<std::int64_t>(&a))
    return sameAxis(*axis, std::get<std::int64_t>(b));
  if (const auto* axes = std::get_if<Ints>(&a))
    return std::ranges::equal(*axes, std::get<Ints>(b), sameAxis);
  if (const auto* number = std::get_if<double>(&a))
    return static_cast<float>(*number) == static_cast<float>(std::get<double>(b));
  return a == b;
}

Rank rankFor(NodeRef op, AttributeKind kind) {
  if (!isAxis(kind) && kind != AttributeKind::Permutation) return std::nullopt;
  const NodeRef value = kind == AttributeKind::ResultAxes ? nn::getOutput(op) : nn::getInput(op, 0);
  return value && nn::getType(value).hasRank() ? Rank(nn::getType(value).rank()) : std::nullopt;
}

const Term* labelled(const std::vector<Term>& terms, std::string_view label) {
  const auto found = std::ranges::find(terms, label, &Term::label);
  return found == terms.end() ? nullptr : &*found;
}

}  // namespace

/// An attribute as an operator has it.
struct Matcher::Actual {
  Actual(NodeRef op, AttributeValue given, AttributeKind kind, std::optional<std::int64_t> each)
      : value(std::move(given)), rank(rankFor(op, kind)), defaultElement(each) {
    if (kind != AttributeKind::Permutation) return;
    if (rank && !hasValue(value))
      value = fallback = permutationOf(*nn::get<NeuralNetOperator>(op), *rank);
    const auto* order = std::get_if<Ints>(&value);
    if (order && std::ranges::is_sorted(*order, std::greater())) fallback = value;
    rank.reset();
  }
  Actual(AttributeValue element, const Actual& list)
      : value(std::move(element)), rank(list.rank), precision(list.precision) {}

  bool isDefault() const {
    const auto* list = std::get_if<Ints>(&value);
    if (list && defaultElement)
      return std::ranges::count(*list, *defaultElement) == std::ssize(*list);
    return isSame(value, fallback, rank);
  }

  AttributeValue value, fallback;
  /// Set for axes only.
  Rank rank;
  std::optional<std::int64_t> defaultElement;
  DType precision = DType::Float32;
};

bool Matcher::matchNumber(const Goal& goal) {
  const TensorData* data = repr::detail::tensorAt(graph_, goal.node).getConstant();
  const NodeId place = goal.user == kNoId ? goal.node : goal.user;
  const auto wanted = [&] { return "the constant " + toString(*goal.term); };
  if (!data || !isAllEqual(goal.term->number, *data)) {
    return miss(Cause::Constant, place, [&] {
      Number loose = goal.term->number;
      loose.isApproximate = true;
      const bool isNear = data && isAllEqual(loose, *data);
      return Texts{wanted(), describeValue(goal.node) +
                                 (isNear ? "; a '~' before the number would accept that" : "")};
    });
  }
  return goal.user == kNoId || leavesShape(graph_.node(goal.user), graph_.node(goal.node)) ||
         miss(Cause::Shape, place, [&] {
           return Texts{wanted() + ", in a shape that does not widen the result",
                        "one of " + nom::toString(*data)};
         });
}

bool Matcher::matchList(const Goal& goal) {
  const NodeRef user = graph_.node(goal.user);
  const TensorData* data = repr::detail::tensorAt(graph_, goal.node).getConstant();
  const std::vector<NodeRef> operands = nn::getInputs(user);
  const auto position = static_cast<std::size_t>(
      std::ranges::find(operands, goal.node, &NodeRef::id) - operands.begin());
  const OperandDef* operand = nn::getDef(user).operandAt(position);
  Actual actual(user, data ? attributeFrom(*data) : AttributeValue(),
                operand ? operand->asAttribute : AttributeKind::Any, {});
  if (data) actual.precision = data->dtype();
  return matchAttribute(*goal.term, actual) || miss(Cause::Constant, goal.user, [&] {
           return Texts{"the constant " + toString(*goal.term), describeValue(goal.node)};
         });
}

bool Matcher::matchElements(const Term& list, const Actual& actual) {
  const std::vector<Term>& terms = list.arguments;
  const auto matchAll = [&](const auto& elements) {
    return elements.size() == terms.size() &&
           std::ranges::equal(terms, elements, [&](const Term& term, const auto& element) {
             return matchAttribute(term, Actual(element, actual));
           });
  };
  if (const auto* integers = std::get_if<Ints>(&actual.value)) return matchAll(*integers);
  if (const auto* numbers = std::get_if<Floats>(&actual.value)) return matchAll(*numbers);
  if (const auto* texts = std::get_if<Strings>(&actual.value)) return matchAll(*texts);
  return !hasValue(actual.value) && actual.defaultElement &&
         matchAll(Ints(terms.size(), *actual.defaultElement));
}

bool Matcher::matchAttribute(const Term& term, const Actual& actual) {
  const AttributeValue& value = actual.value;
  switch (term.kind) {
    case Kind::Name: {
      const Binding& known = bindings_[term.slot];
      if (known.isBound)
        return isSame(known.attribute, value, known.rank == actual.rank ? actual.rank : Rank());
      Binding& binding = bind(term.slot);
      binding.attribute = value;
      binding.rank = actual.rank;
      binding.defaultElement = actual.defaultElement;
      return true;
    }
    case Kind::Number:
      if (const auto* number = std::get_if<double>(&value))
        return isFloatEqual(term.number, *number, actual.precision);
      if (const auto* data = std::get_if<TensorData>(&value)) return isAllEqual(term.number, *data);
      if (term.number.isInteger) return isSame(term.number.integer, value, actual.rank);
      return std::holds_alternative<std::int64_t>(value) &&
             isIntegerEqual(term.number, std::get<std::int64_t>(value));
    case Kind::String: return value == AttributeValue(term.text);
    case Kind::List: return matchElements(term, actual);
    case Kind::Either:
      return std::ranges::any_of(term.arguments, [&, before = mark()](const Term& each) {
        undo(before);
        return matchAttribute(each, actual);
      });
    default: return true;
  }
}

bool Matcher::missAttribute(const Term& call, NodeRef op, const std::string& name,
                            const Term* pattern, const std::string& found) {
  return miss(Cause::Attribute, op.id(), [&] {
    if (!pattern)
      return Texts{fmt::format("{} with the default '{}', as the pattern leaves it out",
                               call.def->name, name),
                   name + "=" + found};
    const bool isRepeat = pattern->kind == Kind::Name && bindings_[pattern->slot].isBound;
    const std::string known = isRepeat
                                  ? fmt::format(", but {} is {}", pattern->text,
                                                repr::toString(bindings_[pattern->slot].attribute))
                                  : "";
    return Texts{fmt::format("{} with {}={}", call.def->name, name, toString(*pattern)),
                 name + "=" + found + known};
  });
}

bool Matcher::matchOperandAttributes(const Term& term, NodeRef op) {
  if (std::ranges::count(term.arguments, Kind::Rest, &Term::kind) > 0) return true;
  for (std::size_t index = 0; index < term.def->operands.size(); ++index) {
    const OperandDef& operand = term.def->operands[index];
    const Term* pattern =
        index < term.arguments.size() && term.arguments[index].kind != Kind::Absent
            ? &term.arguments[index]
            : nullptr;
    if (operand.asAttribute == AttributeKind::Any ||
        (pattern ? pattern->label.empty() : term.isOpen))
      continue;
    if (pattern && pattern->kind == Kind::Wildcard) continue;

    const NodeRef value = nn::getInput(op, index);
    const bool isGiven = value && !nn::isAbsent(value);
    const TensorData* data = isGiven ? nn::getConstant(value) : nullptr;
    const bool isScalar = operand.asAttribute == AttributeKind::Float ||
                          operand.asAttribute == AttributeKind::Int ||
                          operand.asAttribute == AttributeKind::Axis;
    Actual actual(op,
                  data ? attributeFrom(isScalar && data->size() == 1 ? data->reshaped({}) : *data)
                       : AttributeValue(),
                  operand.asAttribute, operand.defaultElement);
    if (data) actual.precision = data->dtype();
    if (isGiven && !hasValue(actual.value)) {
      return miss_ && missAttribute(term, op, operand.name, pattern,
                                    describeValue(value.id()) + ", which is no small constant");
    }
    if (!(pattern ? matchAttribute(*pattern, actual) : actual.isDefault())) {
      return miss_ && missAttribute(term, op, operand.name, pattern, repr::toString(actual.value));
    }
  }
  return true;
}

bool Matcher::matchAttributes(const Term& term, NodeId id) {
  const NodeRef op = graph_.node(id);
  const NeuralNetOperator& data = *repr::detail::operatorAt(graph_, id);
  const auto check = [&](const std::string& name, const Term* pattern) {
    static const AttributeDef kUnknown;
    const AttributeDef* found = data.getDef().findAttribute(name);
    const AttributeDef& def = found ? *found : kUnknown;
    if (!pattern && def.isRedundant) return true;
    Actual actual(op, data.getAttribute(name), def.kind, def.defaultElement);
    if (hasValue(def.defaultValue)) actual.fallback = def.defaultValue;
    // Of an attribute that only its file understands there is no value to carry over.
    const bool isOpaque = !hasValue(actual.value) &&
                          std::ranges::count(data.getAttributes(), name, &Attribute::name) > 0;
    const bool fits =
        pattern ? (!isOpaque || pattern->kind == Kind::Wildcard) && matchAttribute(*pattern, actual)
                : found && actual.isDefault();
    return fits || (miss_ && missAttribute(term, op, name, pattern, repr::toString(actual.value)));
  };
  for (const Term& each : term.attributes) {
    if (!check(each.label, &each)) return false;
  }
  for (const Attribute& each : data.getAttributes()) {
    if (!term.isOpen && !labelled(term.attributes, each.name) && !check(each.name, nullptr))
      return false;
  }
  return matchOperandAttributes(term, op) && (term.others.empty() || matchOthers(term, op));
}

}  // namespace nom::rules::detail
