#include "nomnigraph/Internal/Instantiate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "Resolver.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Forwarding.h"
#include "nomnigraph/Internal/Helpers.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Kind = Term::Kind;
using Role = OperandDef::Role;

/// The element type that a constant is to have: that of a value, or else a fixed one.
struct Typing {
  NodeRef value;
  DType dtype = DType::Unknown;
};

NodeRef converted(Builder& builder, NodeRef made, Typing like, DType dtype) {
  if (dtype != DType::Unknown) return builder.cast(made, dtype);
  return like.value ? builder.castLike(made, like.value) : made;
}

Typing typeFor(const OpDef& def, const std::vector<NodeRef>& operands, std::size_t index,
               Typing outer) {
  const auto roleAt = [&](std::size_t at) {
    return def.operandAt(at) ? def.operandAt(at)->role : Role::Free;
  };
  if (roleAt(index) == Role::Index) return {.dtype = DType::Int64};
  if (roleAt(index) == Role::Condition) return {.dtype = DType::Bool};
  if (roleAt(index) == Role::Free && def.operandAt(index) &&
      def.operandAt(index)->asAttribute == AttributeKind::FloatList) {
    return {.dtype = DType::Float32};
  }
  // The scale of quantised elements is a float, whatever they are.
  const bool isScale =
      def.operandAt(index) && def.operandAt(index)->name.find("scale") != std::string::npos;
  for (const Role role : {Role::Shared, Role::Free}) {
    for (std::size_t at = 0; at < operands.size(); ++at) {
      if (!operands[at] || roleAt(at) != role || nn::isAbsent(operands[at])) continue;
      const DType dtype = nn::getType(operands[at]).dtype();
      if (isScale && dtype != DType::Unknown && !(isFloating(dtype) && isComputable(dtype)))
        return {.dtype = DType::Float32};
      return {operands[at]};
    }
  }
  return outer;
}

NodeRef constantOf(Builder& builder, const AttributeValue& given, Typing like) {
  if (!hasValue(given)) return builder.absent();
  if (const auto* data = std::get_if<TensorData>(&given)) return builder.constant(*data);
  const DType dtype = like.value ? nn::getType(like.value).dtype() : like.dtype;
  if (const auto* ref = std::get_if<AttributeRef>(&given))
    return converted(builder, builder.attribute(*ref), like, dtype);

  const auto* integer = std::get_if<std::int64_t>(&given);
  const auto* number = std::get_if<double>(&given);
  const auto* integers = std::get_if<Ints>(&given);
  const auto* numbers = std::get_if<Floats>(&given);
  const DType stored = dtype != DType::Unknown ? dtype
                       : integer || integers   ? DType::Int64
                                               : DType::Float64;
  std::vector<std::byte> bytes;
  const auto append = [&](const TensorData& each) {
    std::ranges::copy(each.bytes(), std::back_inserter(bytes));
  };
  try {
    for (const std::int64_t each : integer ? Ints{*integer} : integers ? *integers : Ints()) {
      append(TensorData::integerScalar(stored, each));
    }
    for (const double each : number ? Floats{*number} : numbers ? *numbers : Floats()) {
      append(TensorData::scalar(stored, each));
    }
  } catch (const Error& error) {
    throw Refusal(Refusal::Cause::Type, error.what());
  }
  if (!integer && !number && !integers && !numbers) {
    throw Refusal(Refusal::Cause::Type,
                  fmt::format("{} cannot be an operand", repr::toString(given)));
  }
  const Shape shape =
      integer || number ? Shape() : Shape{static_cast<std::int64_t>(bytes.size() / sizeOf(stored))};
  const NodeRef made = builder.constant(TensorData::copyOf(stored, shape, bytes));
  return dtype == DType::Unknown ? converted(builder, made, like, dtype) : made;
}

class Instantiator {
 public:
  Instantiator(const Bindings& bindings, Builder& builder)
      : bindings_(bindings), builder_(builder) {}

  NodeRef value(const Term& term, Typing like, AttributeKind kind = AttributeKind::Any) {
    if (term.kind == Kind::Absent) return builder_.absent();
    if (const Term& chosen = chosenBy(term, bindings_); &chosen != &term)
      return value(chosen, like, kind);
    if (isCall(term) && term.sharing != 0 && hasOwnType(term)) {
      if (!shared_.contains(term.sharing))
        shared_.emplace(term.sharing, results(term, like, 1).front());
      return shared_.at(term.sharing);
    }
    if (isCall(term)) return results(term, like, 1).front();
    if (namesValue(term)) return bound(term).value;
    const bool isNegativeZero =
        term.kind == Kind::Number && term.number.value == 0 && std::signbit(term.number.value);
    return constantOf(
        builder_, isNegativeZero ? AttributeValue(-0.0) : evaluateAttribute(term, kind, bindings_),
        like);
  }

  std::vector<NodeRef> results(const Term& term, Typing like, std::size_t count) {
    if (term.kind == Kind::AnyOperator) {
      const std::optional<Term> call = callOf(*bound(term).def, term);
      if (!call)
        throw Refusal(Refusal::Cause::Type,
                      fmt::format("{} does not fit `{}`", bound(term).def->name, toString(term)));
      return results(*call, like, count);
    }
    const OpDef& def = *term.def;
    // Operands with a type of their own come first, as the numbers among the others follow them.
    std::vector<NodeRef> operands;
    operands.reserve(term.arguments.size());
    std::vector<std::pair<std::size_t, const Term*>> numbers;
    for (const Term& each : term.arguments) {
      if (each.kind == Kind::Rest) {
        std::ranges::copy(bound(each).values(), std::back_inserter(operands));
      } else if (hasOwnType(each)) {
        operands.push_back(value(each, like));
      } else {
        numbers.emplace_back(operands.size(), &each);
        operands.emplace_back();
      }
    }
    for (const auto& [index, each] : numbers) {
      const AttributeKind kind = each->label.empty() ? AttributeKind::Any : kindOfLabel(def, *each);
      operands[index] = value(*each, typeFor(def, operands, index, like), kind);
    }

    Attributes attributes;
    for (const Term& each : term.attributes) {
      AttributeValue given = evaluateAttribute(each, kindOfLabel(def, each), bindings_);
      if (hasValue(given)) attributes.push_back({each.label, std::move(given)});
    }
    if (!term.others.empty()) passOn(term, operands, attributes, like);
    while (!operands.empty() && nn::isAbsent(operands.back())) operands.pop_back();
    if (def.domain() == autodiff::kHelperDomain) {
      return def.body(
          {builder_, *NeuralNetOperator::create(def, std::move(attributes)), operands, count});
    }
    if (term.others.empty()) return builder_.ops(count, def, operands, std::move(attributes));
    try {
      return builder_.ops(count, def, operands, attributes);
    } catch (const Refusal&) {
      // What only repeats the old operands, as `kernel_shape` does, may not fit the new ones.
      const auto isStale = [&](const Attribute& each) {
        const AttributeDef* known = def.findAttribute(each.name);
        return known && known->isRedundant &&
               std::ranges::count(term.attributes, each.name, &Term::label) == 0;
      };
      if (std::erase_if(attributes, isStale) == 0) throw;
      return builder_.ops(count, def, operands, std::move(attributes));
    }
  }

 private:
  static bool isCall(const Term& term) {
    return term.kind == Kind::Operator || term.kind == Kind::AnyOperator;
  }

  const Binding& bound(const Term& name) const {
    bindings_.require(name.slot);
    return bindings_[name.slot];
  }

  /// Adds what `**a` has captured, but for what the call states itself.
  void passOn(const Term& call, std::vector<NodeRef>& operands, Attributes& attributes,
              Typing like) {
    const OpDef& def = *call.def;
    const Binding& source = bound(call.others[0]);
    for (const Setting& each : otherSettings(source.value, *source.call)) {
      const auto& [name, given, preserved] = each.attribute;
      const AttributeDef* known = def.findAttribute(name);
      const std::size_t index = def.findOperand(name).value_or(SIZE_MAX);
      if (std::ranges::count(call.attributes, name, &Term::label) +
              std::ranges::count(call.arguments, name, &Term::label) >
          0)
        continue;
      if ((known || def.has(Trait::Unknown)) && (!each.operand || hasValue(given))) {
        // Another operator may have another default.
        if (each.isGiven || (hasValue(given) && (!known || given != known->defaultValue)))
          attributes.push_back(each.attribute);
      } else if (index != SIZE_MAX && def.operands[index].asAttribute != AttributeKind::Any) {
        while (operands.size() <= index) operands.push_back(builder_.absent());
        if (nn::isAbsent(operands[index]))
          operands[index] = each.operand
                                ? each.operand
                                : constantOf(builder_, given, typeFor(def, operands, index, like));
      } else if (!each.isDefault && !each.isRedundant) {
        throw Refusal(Refusal::Cause::Type, fmt::format("{} cannot take the '{}' of {}", def.name,
                                                        name, nn::describe(source.value)));
      }
    }
  }

  bool namesValue(const Term& term) const {
    return term.kind == Kind::Name && bindings_.kindOf(term.slot) == SlotKind::Value;
  }

  bool hasOwnType(const Term& term) const {
    if (const Term& chosen = chosenBy(term, bindings_); &chosen != &term) return hasOwnType(chosen);
    if (!isCall(term)) return namesValue(term) || term.kind == Kind::Rest;
    return std::ranges::any_of(term.arguments, [&](const Term& each) { return hasOwnType(each); });
  }

  const Bindings& bindings_;
  Builder& builder_;
  std::map<std::size_t, NodeRef> shared_;
};

}  // namespace

std::vector<NodeRef> instantiate(std::span<const Term> results, const Bindings& bindings,
                                 Builder& builder, std::span<const NodeRef> like) {
  Instantiator instantiator(bindings, builder);
  if (results.size() < like.size()) return instantiator.results(results[0], {like[0]}, like.size());
  std::vector<NodeRef> values;
  values.reserve(results.size());
  for (const Term& term : results)
    values.push_back(instantiator.value(term, {like[values.size()]}));
  return values;
}

std::vector<NodeRef> operandsOf(const OpDef& def, std::span<const Argument> arguments,
                                Builder& builder, NodeRef like) {
  std::vector<NodeRef> operands;
  for (const auto& [value, literal] : arguments) {
    const auto* data = std::get_if<TensorData>(&literal);
    operands.push_back(data ? builder.constant(*data) : value);
  }
  for (std::size_t index = 0; index < operands.size(); ++index) {
    if (operands[index]) continue;
    operands[index] =
        constantOf(builder, arguments[index].literal, typeFor(def, operands, index, {like}));
  }
  return operands;
}

}  // namespace nom::rules::detail
