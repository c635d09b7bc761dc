// Pointwise primitives: each has a scalar function in the kernels layer.
#include <algorithm>

#include "Rows.h"

namespace nom::repr::rows {
namespace {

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

Dim plus(const Dim& a, const Dim& b) { return a + b; }
Dim minus(const Dim& a, const Dim& b) { return a - b; }
Dim times(const Dim& a, const Dim& b) { return a * b; }
// Div rounds towards zero, which is down only for what is not negative.
Dim quotient(const Dim& a, const Dim& b) {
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

Val sumOf(const BodyCall& call) {
  Val sum = operand(call, 0);
  for (const NodeRef term : call.operands.subspan(1)) sum = sum + term;
  return sum;
}

/// Before opset 28, only `fmod=1` takes floats.
int modOpset(const MetaCall& call) {
  return isFloating(sharedDType(call)) && call.op.getInt("fmod") == 0 ? 28 : 0;
}

}  // namespace

void addPointwise(Registry& registry) {
  using enum Trait;
  const auto add = [&](std::initializer_list<const char*> names, Trait traits,
                       Type (*meta)(const MetaCall&), OpDef def = {}) {
    def.traits = Pointwise | traits;
    def.meta = meta;
    for (const char* name : names) {
      def.name = name;
      registry.add(def);
    }
  };
  add({"Add"}, Commutative | Associative | Exact, arithmetic<plus>);
  add({"Mul"}, Commutative | Associative | Exact, arithmetic<times>);
  add({"Sub"}, Exact, arithmetic<minus>);
  add({"Div"}, Divides | Exact, arithmetic<quotient>);
  add({"Mod"}, Divides, broadcastShared, {.leastOpset = modOpset});
  add({"Pow"}, None, broadcastShared);
  add({"Max", "Min", "BitwiseAnd", "BitwiseOr", "BitwiseXor"}, Commutative, broadcastShared);
  add({"Sum"}, Commutative, broadcastShared,
      {.types = Types::Numeric, .body = [](const BodyCall& call) { return Results{sumOf(call)}; }});
  add({"Mean"}, Commutative, broadcastShared,
      {.types = Types::Numeric, .body = [](const BodyCall& call) {
         return Results{sumOf(call) / static_cast<double>(call.operands.size())};
       }});

  add({"Abs", "Ceil", "Floor", "Neg", "Round"}, Exact, likeFirst);
  add({"Cos", "Sin", "Tan", "Acos", "Asin", "Atan"}, None, likeFirst);
  add({"Cosh", "Sinh", "Tanh", "Acosh", "Asinh", "Atanh"}, None, likeFirst);
  add({"BitwiseNot", "Exp", "Log", "Not", "Relu", "Sigmoid", "Sign", "Softplus", "Sqrt"}, None,
      likeFirst);
  add({"Expm1", "Log1p"}, None, likeFirst);
  add({"Erf"}, None, likeFirst, {.types = Types::Floating});

  add({"Equal"}, Commutative | Exact, equal);
  add({"Greater", "GreaterOrEqual", "IsNaN", "Less", "LessOrEqual"}, Exact, broadcastToBool);
  add({"And", "Or", "Xor"}, Commutative, broadcastToBool);
  add({"BitShift"}, None, broadcastShared, {.attributes = {oneOf("direction", {"LEFT", "RIGHT"})}});
  add({"Where"}, Exact, where);

  const AttributeDef roundMode = oneOf("round_mode", {"up", "down", "nearest"});
  add({"Cast"}, Converts | Exact,
      [](const MetaCall& call) { return castTo(call, dtypeAttribute(call.op, "to")); },
      {.attributes = {roundMode}});
  registry.add({.name = "CastLike",
                .attributes = {roundMode},
                .traits = Converts | Exact,
                .meta = [](const MetaCall& call) { return castTo(call, call.type(1).dtype()); },
                .body =
                    [](const BodyCall& call) {
                      const DType dtype = knownDType(operand(call, 1));
                      if (!isNarrow(dtype)) return Results{cast(operand(call, 0), dtype)};
                      Attributes attributes = call.op.getAttributes();
                      attributes.push_back({"to", static_cast<std::int64_t>(dtype)});
                      return Results{make("Cast", operand(call, 0), {}, attributes)};
                    }});
}

}  // namespace nom::repr::rows
