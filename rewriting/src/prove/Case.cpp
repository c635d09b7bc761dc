#include "Case.h"

#include <algorithm>
#include <array>

#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::proof {
namespace {

using namespace repr;
using detail::Slot;
using Kind = detail::Term::Kind;
using Role = OperandDef::Role;

constexpr std::array kElementTypes{DType::Float32, DType::Int32,   DType::Bool,     DType::UInt8,
                                   DType::Int8,    DType::Float16, DType::BFloat16, DType::Int16,
                                   DType::UInt16,  DType::UInt32,  DType::Int64,    DType::UInt64,
                                   DType::Float64};

NodeRef built(const Tensor& tensor, Example& example) {
  if (!tensor) return example.builder.absent();
  if (!example.made.contains(tensor.get()))
    example.made.emplace(tensor.get(), tensor->build(example));
  return example.made.at(tensor.get());
}

Ints integersIn(const std::vector<Smt>& terms, Example& example) {
  Ints values;
  for (const Smt& each : terms)
    values.push_back(knownInteger(example.solver.valueOf(each)).value_or(0));
  return values;
}

bool asksForConstant(const detail::RuleDef& rule, Slot slot) {
  bool asks = false;
  for (const detail::Term& guard : rule.guard) {
    forEachTerm(guard, [&](const detail::Term& each) {
      for (const detail::Term& name : each.arguments)
        asks = asks || ((each.isInfix || each.text == "value" || each.text == "is_const") &&
                        name.kind == Kind::Name && name.slot == slot);
    });
  }
  return asks;
}

bool isPlainOperand(const detail::Term& call, std::size_t index) {
  const OperandDef* operand = call.def->operandAt(index);
  return call.kind == Kind::Chain || !operand || operand->asAttribute == AttributeKind::Any;
}

}  // namespace

std::size_t Choices::next(std::size_t count) {
  if (count == 0) throw NoCase();
  if (at_ == made_.size()) made_.emplace_back(0, count);
  return made_[at_++].first;
}

bool Choices::advance() {
  at_ = 0;
  while (!made_.empty() && ++made_.back().first == made_.back().second) made_.pop_back();
  return !made_.empty();
}

const detail::Term* argumentNamed(const detail::Term& call, std::string_view name) {
  const auto labelled = std::ranges::find(call.attributes, name, &detail::Term::label);
  if (labelled != call.attributes.end()) return &*labelled;
  const std::size_t index = call.def->findOperand(name).value_or(SIZE_MAX);
  return index < call.arguments.size() && call.arguments[index].kind != Kind::Absent
             ? &call.arguments[index]
             : nullptr;
}

Case::Case(const detail::RuleDef& rule, const Scope& scope, Choices& choices)
    : rule_(rule),
      scope_(scope),
      choices_(choices),
      arithmetic_(script_, !rule.info.isApprox),
      concrete_(rule.variables) {
  for (const Term& root : rule.roots) roots_.push_back(value(root, {}));
  for (const Term& where : rule.wheres) value(where, {});
  for (const Term& each : rule.guard) script_.require(guard(each, true));
  script_.startResult();
  Smt differs = "false";
  for (std::size_t index = 0; index < roots_.size(); ++index)
    differs =
        either(differs, differ(roots_[index], value(rule.results[index], {roots_[index]->dtype})));
  fault_ = either(differs, negated(allOf(script_.obligations())));
}

Smt Case::differ(const Tensor& old, const Tensor& made) {
  // The Rewriter refuses these.
  if (!made || old->dtype != made->dtype || old->dims.size() != made->dims.size()) throw NoCase();
  Index index;
  std::vector<Smt> sameSizes, inside;
  for (std::size_t axis = 0; axis < old->dims.size(); ++axis) {
    sameSizes.push_back(binary("=", old->dims[axis], made->dims[axis]));
    const Smt& place = index.emplace_back(script_.unknown("Int"));
    inside.insert(inside.end(), {binary("<=", "0", place), binary("<", place, old->dims[axis])});
  }
  if (!scope_.comparesElements) return negated(allOf(sameSizes));
  // What the original needs to be finite is assumed, and what the result needs is to be shown.
  script_.startResult(false);
  const Smt want = old->at(index);
  script_.startResult();
  const Smt got = made->at(index);
  inside.push_back(got == want ? "false" : negated(smt("=", {got, want})));
  return either(negated(allOf(sameSizes)), allOf(inside));
}

Smt Case::smallness() const {
  std::vector<Smt> bounds;
  bounds.reserve(sizes_.size());
  for (const Smt& size : sizes_) bounds.push_back(binary("<=", size, "8"));
  return allOf(bounds);
}

detail::Specimen Case::example(Solver& solver, bool knowsSizes) const {
  detail::Specimen specimen;
  Example example{solver, specimen, Builder(specimen.module), knowsSizes, DType::Float32};
  for (const DType each : hintsIn(rule_).dtypes) example.dtype = each;
  for (const Tensor& root : roots_) example.builder.output(built(root, example));
  return specimen;
}

DType Case::anyType() { return kElementTypes.at(choices_.next(kElementTypes.size())); }

Tensor Case::input(const std::string& name, Wish wish, bool isConstant) {
  Symbolic made{wish.dtype};
  if (scope_.hasTypes && made.dtype == DType::Unknown) made.dtype = anyType();
  const std::size_t rank = !scope_.mostRank ? 0
                           : wish.rank      ? *wish.rank
                                            : choices_.next(*scope_.mostRank + 1);
  while (made.dims.size() < rank) {
    sizes_.push_back(made.dims.emplace_back(script_.unknown("Int")));
    script_.require(binary("<=", "0", sizes_.back()));
  }
  const Smt function =
      script_.unknown(arithmetic_.storedSort(made.dtype), std::vector<std::string>(rank, "Int"));
  made.at = [this, function, dtype = made.dtype](const Index& index) {
    return arithmetic_.fromStored(dtype, smt(function, index));
  };
  made.build = [this, name, function, isConstant, dtype = made.dtype,
                dims = made.dims](Example& example) -> NodeRef {
    const Shape shape = integersIn(dims, example);
    std::vector<std::byte> bytes;
    for (std::int64_t at = 0; at < elementCount(shape); ++at) {
      Index index(shape.size());
      for (std::size_t axis = shape.size(), left = static_cast<std::size_t>(at); axis-- > 0;
           left /= static_cast<std::size_t>(shape[axis]))
        index[axis] = std::to_string(left % static_cast<std::size_t>(shape[axis]));
      const TensorData element =
          arithmetic_.scalarFrom(dtype, example.solver.valueOf(smt(function, index)));
      std::ranges::copy(element.bytes(), std::back_inserter(bytes));
    }
    TensorData data =
        TensorData::copyOf(dtype == DType::Unknown ? DType::Float32 : dtype, shape, bytes);
    if (dtype == DType::Unknown) data = detail::tensorOf(example.dtype, shape, data.toDoubles());
    example.specimen.facts.push_back(
        fmt::format("{} = {} {}", name, toString(data), elementsToString(data, 16)));
    if (isConstant) return example.builder.constant(data);
    const std::string unique = fmt::format("{}#{}", name, example.specimen.feeds.size());
    example.specimen.feeds.emplace(unique, data);
    return example.builder.input(
        unique, example.knowsSizes ? Type::of(data) : Type(data.dtype(), Dims(shape.size())));
  };
  return std::make_shared<Symbolic>(std::move(made));
}

Tensor Case::constant(const detail::Number& number, DType dtype) {
  if (number.isApproximate && !rule_.info.isApprox)
    throw Untranslatable("a number with '~' stands for many");
  const DType stored = dtype == DType::Unknown ? DType::Float32 : dtype;
  TensorData data;
  try {
    data = number.isInteger && !isFloating(stored)
               ? TensorData::integerScalar(stored, number.integer)
               : TensorData::scalar(stored, number.value);
  } catch (const Error&) {
    throw NoCase();
  }
  return std::make_shared<Symbolic>(Symbolic{
      .dtype = dtype,
      .at = [this, data,
             number](const Index& /*index*/) { return arithmetic_.literal(data, number.value); },
      .build =
          [data, dtype](Example& example) {
            return example.builder.constant(
                dtype == DType::Unknown ? TensorData::scalar(example.dtype, data.doubleAt(0))
                                        : data);
          },
      .number = data.doubleAt(0)});
}

void Case::bind(Slot slot, const Tensor& tensor) {
  if (!values_.try_emplace(slot, std::vector{tensor}).second) return;
  const Type type =
      scope_.mostRank ? Type(tensor->dtype, Dims(tensor->dims.size())) : Type(tensor->dtype);
  concrete_[slot] = {.isBound = true, .value = Builder(types_).input("", type)};
}

Tensor Case::named(const Term& name, Wish wish) {
  if (values_.contains(name.slot)) return values_.at(name.slot).front();
  if (script_.isResult()) throw Untranslatable(fmt::format("'{}' is used as a value", name.text));
  Tensor made;
  // A name that a `where` pattern gives its meaning is made by that pattern.
  for (const Term& where : rule_.wheres) {
    if (!made && where.kind == Kind::Bind && where.arguments[1].kind == Kind::Name &&
        where.arguments[1].slot == name.slot && wanted_.insert(name.slot).second)
      made = value(where, wish);
  }
  bind(name.slot, made ? made : input(name.text, wish, asksForConstant(rule_, name.slot)));
  return values_.at(name.slot).front();
}

Tensor Case::value(const Term& term, Wish wish) {
  switch (term.kind) {
    case Kind::Name: return named(term, wish);
    case Kind::Wildcard: return input("_", wish, false);
    case Kind::Number: return constant(term.number, wish.dtype);
    case Kind::Either: return value(term.arguments[choices_.next(term.arguments.size())], wish);
    case Kind::Operator: return resultOf(term, operandsOf(term, wish));
    case Kind::Chain: {
      // Over the reals, and over integers that wrap, the grouping makes no difference.
      const std::vector<Tensor> terms = operandsOf(term, wish);
      Tensor total = terms.front();
      for (const Tensor& each : std::span(terms).subspan(1)) total = resultOf(term, {total, each});
      return total;
    }
    case Kind::Bind: {
      const Term& name = term.arguments[1];
      if (term.arguments.size() > 2) break;
      if (name.kind == Kind::Name && values_.contains(name.slot)) return named(name, wish);
      Tensor made = value(term.arguments[0], wish);
      if (name.kind == Kind::Name) bind(name.slot, made);
      return made;
    }
    default: break;
  }
  throw Untranslatable(fmt::format("`{}` has no translation", toString(term)));
}

/// Numbers come last, as they take the type of their neighbours.
std::vector<Tensor> Case::operandsOf(const Term& call, Wish wish) {
  const bool isJoin = call.def->has(Trait::AlongAxis);
  const auto roleAt = [&](std::size_t index) {
    const OperandDef* operand = call.def->operandAt(index);
    return !operand || call.def->body.target<detail::Body>() ? Role::Shared : operand->role;
  };
  std::vector<std::vector<Tensor>> parts(call.arguments.size());
  Wish shared;
  for (const bool takesNumbers : {false, true}) {
    for (std::size_t index = 0; index < parts.size(); ++index) {
      const Term& each = call.arguments[index];
      if (!isPlainOperand(call, index) || (each.kind == Kind::Number) != takesNumbers) continue;
      Wish own = roleAt(index) == Role::Shared || takesNumbers ? shared : Wish();
      if (own.dtype == DType::Unknown && (takesNumbers || script_.isResult()))
        own.dtype = wish.dtype;
      if (roleAt(index) == Role::Condition && scope_.hasTypes) own.dtype = DType::Bool;
      if (each.kind != Kind::Rest) {
        parts[index] = {value(each, own)};
      } else if (each.text != "_" && values_.contains(each.slot)) {
        parts[index] = values_.at(each.slot);
      } else {
        for (std::size_t left = choices_.next(kLongestList + 1); left > 0; --left) {
          const Tensor& made = parts[index].emplace_back(input(each.text + "...", own, false));
          own = {made->dtype, isJoin ? std::optional(made->dims.size()) : std::nullopt};
        }
        if (each.text != "_")
          concrete_[each.slot] = {.isBound = true,
                                  .count = (values_[each.slot] = parts[index]).size()};
      }
      if (parts[index].empty() || roleAt(index) != Role::Shared) continue;
      shared = {parts[index][0]->dtype,
                isJoin ? std::optional(parts[index][0]->dims.size()) : std::nullopt};
    }
  }
  std::vector<Tensor> operands;
  for (const std::vector<Tensor>& each : parts)
    operands.insert(operands.end(), each.begin(), each.end());
  if (operands.empty() || !call.def->operandAt(call.kind == Kind::Chain ? 0 : operands.size() - 1))
    throw NoCase();
  return operands;
}

Tensor Case::inlined(const detail::Body& body, const Term& call,
                     const std::vector<Tensor>& operands) {
  if (body.variables.size() != operands.size() || body.results.size() != 1)
    throw Untranslatable(fmt::format("{} has attributes, or several results", call.def->name));
  std::map<Slot, std::vector<Tensor>> outer = std::exchange(values_, {});
  const bool wasInBody = std::exchange(isInBody_, true);
  for (Slot slot = 0; slot < operands.size(); ++slot) values_[slot] = {operands[slot]};
  Tensor made = value(body.results[0], {operands[0]->dtype});
  values_ = std::move(outer);
  isInBody_ = wasInBody;
  return made;
}

Tensor Case::resultOf(const Term& term, std::vector<Tensor> operands) {
  Call call{term, std::move(operands)};
  const auto* body = term.def->body.target<detail::Body>();
  Symbolic made = body ? *inlined(*body, term, call.operands) : translate(call);
  made.number.reset();
  made.build = [&def = *term.def, call](Example& example) {
    std::vector<NodeRef> inputs;
    inputs.reserve(call.operands.size());
    for (const Tensor& each : call.operands) inputs.push_back(built(each, example));
    Attributes attributes;
    for (const auto& [name, terms, isList] : call.settings) {
      const Ints values = integersIn(terms, example);
      const AttributeValue given = isList ? AttributeValue(values) : values.front();
      example.specimen.facts.push_back(
          fmt::format("{}'s {} = {}", def.name, name, toString(given)));
      const std::optional<std::size_t> index = def.findOperand(name);
      while (index && inputs.size() <= *index)
        inputs.push_back(inputs.size() == *index ? example.builder.ints(values)
                                                 : example.builder.absent());
      if (!index) attributes.push_back({name, given});
    }
    return example.builder.op(def, inputs, std::move(attributes));
  };
  return std::make_shared<Symbolic>(std::move(made));
}

}  // namespace nom::rules::proof
