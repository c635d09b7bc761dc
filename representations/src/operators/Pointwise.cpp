// Pointwise primitives: each has a scalar function in the kernels layer.
#include <algorithm>

#include "Rows.h"

namespace nom::repr::rows {
namespace {

constexpr Trait kCommutative = Trait::Pointwise | Trait::Commutative;

Type broadcastShared(const MetaCall& call) { return broadcastAll(call, sharedDType(call)); }
Type broadcastToBool(const MetaCall& call) { return broadcastAll(call, DType::Bool); }

/// Also does the arithmetic on tracked elements, which is how exporters compute shapes.
template <Dim (*kCombine)(const Dim&, const Dim&)>
Type arithmetic(const MetaCall& call) {
  Type result = broadcastShared(call);
  if (!isIntegral(result.dtype())) return result;
  const std::optional<Dims> a = tracked(call, 0), b = tracked(call, 1);
  if (!a || !b || a->empty() || b->empty()) return result;
  Dims elements(std::max(a->size(), b->size()));
  for (std::size_t index = 0; index < elements.size(); ++index) {
    elements[index] = kCombine((*a)[index % a->size()], (*b)[index % b->size()]);
  }
  return tracking(result, std::move(elements));
}

Dim add(const Dim& a, const Dim& b) { return a + b; }
Dim subtract(const Dim& a, const Dim& b) { return a - b; }
Dim multiply(const Dim& a, const Dim& b) { return a * b; }
// Div rounds towards zero, which is down only for what is not negative.
Dim divide(const Dim& a, const Dim& b) {
  return a.isNonNegative() && b.isNonNegative() ? floorDiv(a, b) : Dim();
}

/// Exporters ask whether a size is -1, and then choose by the answer.
Type equal(const MetaCall& call) {
  Type result = broadcastToBool(call);
  const std::optional<Dims> a = tracked(call, 0), b = tracked(call, 1);
  if (!a || !b || a->size() != b->size()) return result;
  Dims answers;
  for (std::size_t index = 0; index < a->size(); ++index) {
    const Dim gap = (*a)[index] - (*b)[index];
    answers.push_back(gap == 0                                                       ? Dim(1)
                      : (gap - 1).isNonNegative() || (Dim(-1) - gap).isNonNegative() ? Dim(0)
                                                                                     : Dim());
  }
  return result.withElements(std::move(answers));
}

Type where(const MetaCall& call) {
  Type result = broadcastShared(call);
  const TensorData* known = call.operands[0].data;
  const Dims* answers = call.type(0).elements();
  std::optional<Dims> a = tracked(call, 1);
  const std::optional<Dims> b = tracked(call, 2);
  if (!a || !b || a->size() != b->size() ||
      (known     ? known->size()
       : answers ? std::ssize(*answers)
                 : -1) != std::ssize(*a))
    return result;
  for (std::size_t index = 0; index < a->size(); ++index) {
    const Dim answer =
        known ? Dim(known->intAt(static_cast<std::int64_t>(index))) : (*answers)[index];
    if (answer != 1) (*a)[index] = answer == 0 ? (*b)[index] : Dim();
  }
  return tracking(result, std::move(a));
}

Type castTo(const MetaCall& call, DType dtype) {
  return tracking(call.type(0).withDType(dtype), tracked(call, 0));
}

OpDef unary(const char* name, Types types, int since = kOldestOpset) {
  return {.name = name,
          .since = since,
          .operands = {"X"},
          .types = types,
          .traits = Trait::Pointwise,
          .meta = likeFirst};
}

OpDef binary(const char* name, Types types, Trait traits, Type (*meta)(const MetaCall&),
             int since = kOldestOpset, std::vector<AttributeDef> attributes = {}) {
  return {.name = name,
          .since = since,
          .operands = {"A", "B"},
          .attributes = std::move(attributes),
          .types = types,
          .traits = traits,
          .meta = meta};
}

OpDef variadic(const char* name, Results (*body)(const BodyCall&) = nullptr) {
  return {.name = name,
          .operands = {In("data").variadic()},
          .types = Types::Numeric,
          .traits = kCommutative,
          .meta = broadcastShared,
          .body = body};
}

Val sumOf(const BodyCall& call) {
  Val sum = operand(call, 0);
  for (const NodeRef term : call.operands.subspan(1)) sum = sum + term;
  return sum;
}

void addArithmetic(Table& table) {
  using enum OpDef::Types;
  const Trait chain = kCommutative | Trait::Associative;
  table.push_back(binary("Add", Numeric, chain, arithmetic<add>));
  table.push_back(binary("Sub", Numeric, Trait::Pointwise, arithmetic<subtract>));
  table.push_back(binary("Mul", Numeric, chain, arithmetic<multiply>));
  table.push_back(binary("Div", Numeric, Trait::Pointwise, arithmetic<divide>));
  table.push_back(
      binary("Mod", Numeric, Trait::Pointwise, broadcastShared, 10, {intAttr("fmod", 0)}));
  table.push_back({.name = "Pow",
                   .operands = {"X", In("Y").free()},
                   .types = Numeric,
                   .traits = Trait::Pointwise,
                   .meta = broadcastShared});
  table.push_back(variadic("Max"));
  table.push_back(variadic("Min"));
  table.push_back(variadic("Sum", [](const BodyCall& call) { return Results{sumOf(call)}; }));
  table.push_back(variadic("Mean", [](const BodyCall& call) {
    return Results{sumOf(call) / static_cast<double>(call.operands.size())};
  }));

  for (const char* name : {"Abs", "Neg", "Relu"}) table.push_back(unary(name, Numeric));
  table.push_back(unary("Sign", Numeric, 9));
  for (const char* name : {"Acos", "Asin", "Atan", "Ceil", "Cos", "Exp", "Floor", "Log", "Sigmoid",
                           "Sin", "Softplus", "Sqrt", "Tan", "Tanh"}) {
    table.push_back(unary(name, Floating));
  }
  for (const char* name : {"Acosh", "Asinh", "Atanh", "Cosh", "Erf", "Sinh"}) {
    table.push_back(unary(name, Floating, 9));
  }
  table.push_back(unary("Round", Floating, 11));
}

void addLogic(Table& table) {
  using enum OpDef::Types;
  table.push_back(binary("Equal", Any, kCommutative, equal));
  for (const char* name : {"Greater", "Less"}) {
    table.push_back(binary(name, Numeric, Trait::Pointwise, broadcastToBool));
  }
  for (const char* name : {"GreaterOrEqual", "LessOrEqual"}) {
    table.push_back(binary(name, Numeric, Trait::Pointwise, broadcastToBool, 12));
  }
  table.push_back(unary("IsNaN", Floating, 9));
  table.back().meta = broadcastToBool;

  table.push_back(unary("Not", Bool));
  for (const char* name : {"And", "Or", "Xor"}) {
    table.push_back(binary(name, Bool, kCommutative, broadcastToBool));
  }
  table.push_back(unary("BitwiseNot", Integral, 18));
  for (const char* name : {"BitwiseAnd", "BitwiseOr", "BitwiseXor"}) {
    table.push_back(binary(name, Integral, kCommutative, broadcastShared, 18));
  }
  table.push_back(binary("BitShift", Integral, Trait::Pointwise, broadcastShared, 11,
                         {{.name = "direction",
                           .kind = Kind::String,
                           .required = true,
                           .choices = {"LEFT", "RIGHT"}}}));
  table.push_back({.name = "Where",
                   .since = 9,
                   .operands = {In("condition").condition(), "X", "Y"},
                   .traits = Trait::Pointwise,
                   .meta = where});
}

void addCasts(Table& table) {
  const AttributeDef saturate = intAttr("saturate", 1, 19);
  const AttributeDef roundMode = stringAttr("round_mode", {"up", "down", "nearest"}, 24);
  table.push_back({
      .name = "Cast",
      .operands = {"input"},
      .attributes = {requiredAttr("to", Kind::DType), saturate, roundMode},
      .traits = Trait::Pointwise,
      .meta = [](const MetaCall& call) { return castTo(call, dtypeAttribute(call.op, "to")); },
  });
  table.push_back({
      .name = "CastLike",
      .since = 15,
      .operands = {"input", In("target_type").free()},
      .attributes = {saturate, roundMode},
      .meta = [](const MetaCall& call) { return castTo(call, call.type(1).dtype()); },
      .body =
          [](const BodyCall& call) {
            return Results{cast(operand(call, 0), knownDType(operand(call, 1)))};
          },
  });
}

}  // namespace

void addPointwise(Table& table) {
  addArithmetic(table);
  addLogic(table);
  addCasts(table);
  markExact(table, {"Abs", "Add", "Cast", "CastLike", "Ceil", "Div", "Equal", "Floor", "Greater",
                    "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual", "Mul", "Neg", "Round", "Sub",
                    "Where"});
}

}  // namespace nom::repr::rows
