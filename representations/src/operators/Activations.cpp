// Pointwise composites.
#include <limits>
#include <numbers>

#include "Bodies.h"

namespace nom::repr::rows {
namespace {

using Op = NeuralNetOperator;

Val below(Val x, double bound) { return make("Less", x, {x.number(bound)}); }
Val above(Val x, double bound) { return make("Greater", x, {x.number(bound)}); }

Val clampToUnit(Val x) { return make("Min", make("Max", x, {x.number(0)}), {x.number(1)}); }

Val gelu(Val x, const Op& op) {
  const std::string& approximate = op.getString("approximate");
  if (approximate == "none") return x * (make("Erf", x * (1 / std::numbers::sqrt2)) + 1) * 0.5;
  if (approximate != "tanh") fail(R"(approximate="{}" is neither "none" nor "tanh")", approximate);
  const double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Val square = x * x;
  return x * (make("Tanh", x * (square * (0.044715 * scale) + scale)) + 1) * 0.5;
}

/// What is not below zero stays.
Val keepPositive(Val x, Val negativePart) { return choose(below(x, 0), negativePart, x); }

Val shrink(Val input, const Op& op) {
  const DType dtype = knownDType(input);
  const Val x = isFloating(dtype) ? input : cast(input, DType::Float64);
  const double bias = op.getFloat("bias"), lambda = op.getFloat("lambd");
  const Val upper = choose(above(x, lambda), x - bias, x.number(0));
  return cast(choose(below(x, -lambda), x + bias, upper), dtype);
}

Val isInf(Val x, const Op& op) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto is = [&](const char* detect, double infinity) {
    // Nothing equals a NaN.
    const double wanted = op.getInt(detect) ? infinity : std::numeric_limits<double>::quiet_NaN();
    return make("Equal", x, {x.number(wanted)});
  };
  const Val negative = is("detect_negative", -kInfinity);
  return make("Or", negative, {is("detect_positive", kInfinity)});
}

Results clip(const BodyCall& call) {
  Val x = operand(call, 0);
  if (has(call, 1)) x = make("Max", x, {operand(call, 1)});
  if (has(call, 2)) x = make("Min", x, {operand(call, 2)});
  return {x};
}

}  // namespace

void addActivations(Registry& registry) {
  const auto add = [&](const char* name, Val (*formula)(Val, const Op&), OpDef def = {}) {
    def.name = name;
    def.traits = Trait::Pointwise;
    if (!def.meta) def.meta = likeFirst;
    def.body = [formula](const BodyCall& call) {
      return Results{formula(operand(call, 0), call.op)};
    };
    registry.add(std::move(def));
  };
  add("Celu", [](Val x, const Op& op) {
    const double alpha = op.getFloat("alpha");
    return keepPositive(x, (make("Exp", x / alpha) - 1) * alpha);
  });
  add("Elu", [](Val x, const Op& op) {
    return keepPositive(x, (make("Exp", x) - 1) * op.getFloat("alpha"));
  });
  add("Gelu", gelu, {.attributes = {oneOf("approximate", {"none", "tanh"})}});
  add("HardSigmoid", [](Val x, const Op& op) {
    return clampToUnit(x * op.getFloat("alpha") + op.getFloat("beta"));
  });
  add("HardSwish", [](Val x, const Op&) { return x * clampToUnit(x * (1.0 / 6) + 0.5); });
  add("IsInf", isInf,
      {.meta = [](const MetaCall& call) { return call.type(0).withDType(DType::Bool); }});
  add("LeakyRelu", [](Val x, const Op& op) { return keepPositive(x, x * op.getFloat("alpha")); });
  add("Mish", [](Val x, const Op&) { return x * make("Tanh", make("Softplus", x)); });
  add("Reciprocal", [](Val x, const Op&) { return 1 / x; });
  add("Selu", [](Val x, const Op& op) {
    return keepPositive(x, (make("Exp", x) - 1) * op.getFloat("alpha")) * op.getFloat("gamma");
  });
  add("Shrink", shrink);
  add("Softsign", [](Val x, const Op&) { return x / (make("Abs", x) + 1); });
  add("Swish", [](Val x, const Op& op) { return x * make("Sigmoid", x * op.getFloat("alpha")); });
  add("ThresholdedRelu",
      [](Val x, const Op& op) { return choose(above(x, op.getFloat("alpha")), x, x.number(0)); });

  registry.add({.name = "Clip",
                .operands = {In("min").as(Kind::Float), In("max").as(Kind::Float)},
                .traits = Trait::Pointwise,
                .meta = likeFirst,
                .body = clip});
  registry.add({.name = "PRelu",
                .traits = Trait::Pointwise,
                .meta = likeFirst,
                .body = [](const BodyCall& call) {
                  const Val x = operand(call, 0);
                  return Results{keepPositive(x, x * operand(call, 1))};
                }});
}

}  // namespace nom::repr::rows
