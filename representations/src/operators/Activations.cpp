// Pointwise composites.
#include <limits>
#include <numbers>

#include "Rows.h"

namespace nom::repr::rows {
namespace {

using Op = NeuralNetOperator;

Val below(Val x, double bound) { return make("Less", x, {x.number(bound)}); }
Val above(Val x, double bound) { return make("Greater", x, {x.number(bound)}); }
Val where(Val condition, Val then, Val otherwise) {
  return make("Where", condition, {then, otherwise});
}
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
Val keepPositive(Val x, Val negativePart) { return where(below(x, 0), negativePart, x); }

Val shrink(Val input, const Op& op) {
  const DType dtype = knownDType(input);
  const Val x = isFloating(dtype) ? input : cast(input, DType::Float64);
  const double bias = op.getFloat("bias"), lambda = op.getFloat("lambd");
  const Val upper = where(above(x, lambda), x - bias, x.number(0));
  return cast(where(below(x, -lambda), x + bias, upper), dtype);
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

OpDef activation(const char* name, int since, std::vector<AttributeDef> attributes,
                 Val (*formula)(Val, const Op&)) {
  return {.name = name,
          .since = since,
          .operands = {"X"},
          .attributes = std::move(attributes),
          .types = Types::Floating,
          .traits = Trait::Pointwise,
          .meta = likeFirst,
          .body = [formula](const BodyCall& call) {
            return Results{formula(operand(call, 0), call.op)};
          }};
}

void addOfOneOperand(Table& table) {
  const auto add = [&](const char* name, int since, std::vector<AttributeDef> attributes,
                       Val (*formula)(Val, const Op&)) -> OpDef& {
    return table.emplace_back(activation(name, since, std::move(attributes), formula));
  };
  add("Celu", 12, {floatAttr("alpha", 1)}, [](Val x, const Op& op) {
    const double alpha = op.getFloat("alpha");
    return keepPositive(x, (make("Exp", x / alpha) - 1) * alpha);
  });
  add("Elu", 7, {floatAttr("alpha", 1)}, [](Val x, const Op& op) {
    return keepPositive(x, (make("Exp", x) - 1) * op.getFloat("alpha"));
  });
  add("Gelu", 20, {stringAttr("approximate", {"none", "tanh"})}, gelu);
  add("HardSigmoid", 7, {floatAttr("alpha", 0.2F), floatAttr("beta", 0.5F)},
      [](Val x, const Op& op) {
        return clampToUnit(x * op.getFloat("alpha") + op.getFloat("beta"));
      });
  add("HardSwish", 14, {}, [](Val x, const Op&) { return x * clampToUnit(x * (1.0 / 6) + 0.5); });
  add("IsInf", 10, {intAttr("detect_negative", 1), intAttr("detect_positive", 1)}, isInf).meta =
      [](const MetaCall& call) { return call.type(0).withDType(DType::Bool); };
  add("LeakyRelu", 7, {floatAttr("alpha", 0.01F)},
      [](Val x, const Op& op) { return keepPositive(x, x * op.getFloat("alpha")); });
  add("Mish", 18, {}, [](Val x, const Op&) { return x * make("Tanh", make("Softplus", x)); });
  add("Reciprocal", 7, {}, [](Val x, const Op&) { return 1 / x; });
  add("Selu", 7, {floatAttr("alpha", 1.67326319F), floatAttr("gamma", 1.05070102F)},
      [](Val x, const Op& op) {
        return keepPositive(x, (make("Exp", x) - 1) * op.getFloat("alpha")) * op.getFloat("gamma");
      });
  add("Shrink", 9, {floatAttr("bias", 0), floatAttr("lambd", 0.5F)}, shrink).types = Types::Numeric;
  add("Softsign", 7, {}, [](Val x, const Op&) { return x / (make("Abs", x) + 1); });
  add("Swish", 24, {floatAttr("alpha", 1)},
      [](Val x, const Op& op) { return x * make("Sigmoid", x * op.getFloat("alpha")); });
  add("ThresholdedRelu", 10, {floatAttr("alpha", 1)},
      [](Val x, const Op& op) { return where(above(x, op.getFloat("alpha")), x, x.number(0)); });
}

Results clip(const BodyCall& call) {
  Val x = operand(call, 0);
  if (has(call, 1)) x = make("Max", x, {operand(call, 1)});
  if (has(call, 2)) x = make("Min", x, {operand(call, 2)});
  return {x};
}

}  // namespace

void addActivations(Table& table) {
  addOfOneOperand(table);
  const auto bound = [](const char* name) {
    return In(name).optional().as(Kind::Float).attributeBefore(11);
  };
  table.push_back({.name = "Clip",
                   .operands = {"input", bound("min"), bound("max")},
                   .types = Types::Numeric,
                   .traits = Trait::Pointwise,
                   .meta = likeFirst,
                   .body = clip});
  table.push_back({.name = "PRelu",
                   .operands = {"X", "slope"},
                   .types = Types::Numeric,
                   .traits = Trait::Pointwise,
                   .meta = likeFirst,
                   .body = [](const BodyCall& call) {
                     const Val x = operand(call, 0);
                     return Results{keepPositive(x, x * operand(call, 1))};
                   }});
}

}  // namespace nom::repr::rows
