// Functions of one tensor, element by element.
#include <numbers>

#include "Call.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;
using Formula = std::function<NodeRef(Call&, NodeRef)>;

/// A function whose result is floating, also for integers. On a number it is Python's `math`.
void addFloating(Table& t, const char* names, std::size_t most, const Formula& formula) {
  t.add(names, 1, most, [formula](Call& c) {
    const DType dtype = c.kind(0) == Kind::Number ? DType::Float64 : floating(c.promoted({0}));
    return make(c.kind(0), c.cast(formula(c, c.valueAs(0, working(dtype))), dtype));
  });
}

/// A function that keeps the element type.
void addPiecewise(Table& t, const char* names, std::size_t least, std::size_t most,
                  const Formula& formula) {
  t.add(names, least, most, [formula](Call& c) {
    const DType dtype = dtypeOf(c.tensorAt(0));
    return tensor(c.cast(formula(c, c.valueAs(0, working(dtype))), dtype));
  });
}

/// The number at `index`, in the type of `like`.
NodeRef setting(Call& c, std::size_t index, double fallback, NodeRef like) {
  return c.has(index) ? c.cast(c.numberAt(index), dtypeOf(like)) : c.number(fallback, like);
}

NodeRef times(Call& c, NodeRef x, double factor) {
  return factor == 1 ? x : c.op("Mul", {x, c.number(factor, x)});
}

/// Near 0, the rounding of 1 + x is undone by the factor x / ((1 + x) - 1).
NodeRef log1p(Call& c, NodeRef x) {
  const NodeRef one = c.number(1, x), sum = c.op("Add", {x, one}), log = c.op("Log", {sum});
  const NodeRef corrected = c.op("Mul", {log, c.op("Div", {x, c.op("Sub", {sum, one})})});
  const NodeRef small = c.op("Where", {c.op("Equal", {sum, one}), x, corrected});
  return c.op("Where", {c.op("Less", {x, one}), small, log});
}

/// Near 0, exp(x) - 1 cancels, and tanh(x / 2) * (exp(x) + 1) does not.
NodeRef expm1(Call& c, NodeRef x) {
  const NodeRef sum = c.op("Add", {c.op("Exp", {x}), c.number(1, x)});
  return c.op("Mul", {c.op("Tanh", {times(c, x, 0.5)}), sum});
}

/// log(1 + exp(x)). ONNX Runtime has no Softplus for float64.
NodeRef smoothRelu(Call& c, NodeRef x) {
  if (dtypeOf(x) != DType::Float64) return c.op("Softplus", {x});
  return c.op("Add", {c.op("Relu", {x}), log1p(c, c.op("Exp", {c.op("Neg", {c.op("Abs", {x})})}))});
}

NodeRef elu(Call& c, NodeRef x) {
  const double alpha = c.floatAt(1, 1), scale = c.floatAt(2, 1), inner = c.floatAt(3, 1);
  if (inner == 1) return times(c, c.op("Elu", {x}, {{"alpha", alpha}}), scale);
  const NodeRef negative = times(c, expm1(c, times(c, x, inner)), alpha);
  return times(c, c.op("Where", {c.op("Greater", {x, c.number(0, x)}), x, negative}), scale);
}

NodeRef softplus(Call& c, NodeRef x) {
  const double beta = c.floatAt(1, 1);
  const NodeRef steep = times(c, x, beta);
  const NodeRef isLinear = c.op("Greater", {steep, setting(c, 2, 20, x)});
  return c.op("Where", {isLinear, x, times(c, smoothRelu(c, steep), 1 / beta)});
}

NodeRef prelu(Call& c, NodeRef x) {
  // The weights lie along axis 1.
  Ints shape(static_cast<std::size_t>(std::max<std::int64_t>(rankOf(x) - 1, 0)), 1);
  if (!shape.empty()) shape.front() = -1;
  return c.op("PRelu", {x, c.reshape(c.valueAs(1, dtypeOf(x)), c.ints(shape))});
}

void addMath(Table& t) {
  for (const auto& [names, name] : {std::pair{"acos arccos", "Acos"},
                                    {"acosh arccosh", "Acosh"},
                                    {"asin arcsin", "Asin"},
                                    {"asinh arcsinh", "Asinh"},
                                    {"atan arctan", "Atan"},
                                    {"atanh arctanh", "Atanh"},
                                    {"cos", "Cos"},
                                    {"cosh", "Cosh"},
                                    {"erf special_erf", "Erf"},
                                    {"exp", "Exp"},
                                    {"hardswish", "HardSwish"},
                                    {"log", "Log"},
                                    {"mish", "Mish"},
                                    {"reciprocal", "Reciprocal"},
                                    {"selu", "Selu"},
                                    {"sigmoid special_expit", "Sigmoid"},
                                    {"sin", "Sin"},
                                    {"sinh", "Sinh"},
                                    {"sqrt", "Sqrt"},
                                    {"tan", "Tan"},
                                    {"tanh", "Tanh"}}) {
    addFloating(t, names, 1, [name](Call& c, NodeRef x) { return c.op(name, {x}); });
  }
  for (const auto& [names, factor] :
       {std::pair{"log2", std::numbers::log2e}, {"log10", std::numbers::log10e}}) {
    addFloating(t, names, 1,
                [factor](Call& c, NodeRef x) { return times(c, c.op("Log", {x}), factor); });
  }
  addFloating(t, "exp2", 1, [](Call& c, NodeRef x) { return c.op("Pow", {c.number(2, x), x}); });
  addFloating(t, "rsqrt", 1,
              [](Call& c, NodeRef x) { return c.op("Reciprocal", {c.op("Sqrt", {x})}); });
  addFloating(t, "log1p", 1, log1p);
  addFloating(t, "expm1", 1, expm1);
}

}  // namespace

void addActivations(Table& t) {
  addMath(t);
  addFloating(t, "elu", 4, elu);
  addFloating(t, "softplus", 3, softplus);
  addFloating(t, "prelu", 2, prelu);
  addFloating(t, "celu", 2,
              [](Call& c, NodeRef x) { return c.op("Celu", {x}, {{"alpha", c.floatAt(1, 1)}}); });
  addFloating(t, "gelu", 2, [](Call& c, NodeRef x) {
    const std::string mode = c.textAt(1, "none");
    if (mode != "none" && mode != "tanh") fail("there is no approximation '{}'", mode);
    return c.op("Gelu", {x}, {{"approximate", mode}});
  });
  addFloating(t, "hardsigmoid", 1,
              [](Call& c, NodeRef x) { return c.op("HardSigmoid", {x}, {{"alpha", 1.0 / 6}}); });
  addFloating(t, "leaky_relu", 2, [](Call& c, NodeRef x) {
    const NodeRef slope = setting(c, 1, 0.01, x);
    const TensorData* known = nn::getConstant(slope);
    if (known && dtypeOf(x) == DType::Float32) {
      return c.op("LeakyRelu", {x}, {{"alpha", known->doubleAt(0)}});
    }
    return c.op("Where", {c.op("Less", {x, c.number(0, x)}), c.op("Mul", {x, slope}), x});
  });
  addFloating(t, "log_sigmoid", 1,
              [](Call& c, NodeRef x) { return c.op("Neg", {smoothRelu(c, c.op("Neg", {x}))}); });
  addFloating(t, "silu", 1,
              [](Call& c, NodeRef x) { return c.op("Mul", {x, c.op("Sigmoid", {x})}); });
  addFloating(t, "hardshrink", 2, [](Call& c, NodeRef x) {
    const NodeRef isSmall = c.op("LessOrEqual", {c.op("Abs", {x}), setting(c, 1, 0.5, x)});
    return c.op("Where", {isSmall, c.number(0, x), x});
  });
  addFloating(t, "softshrink", 2, [](Call& c, NodeRef x) {
    const NodeRef bound = setting(c, 1, 0.5, x);
    return c.op("Sub", {x, c.op("Clip", {x, c.op("Neg", {bound}), bound})});
  });
  addPiecewise(t, "relu", 1, 1, [](Call& c, NodeRef x) {
    return isFloating(dtypeOf(x)) ? c.op("Relu", {x}) : c.op("Max", {x, c.number(0, x)});
  });
  addPiecewise(t, "relu6", 1, 1, [](Call& c, NodeRef x) {
    return c.op("Clip", {x, c.number(0, x), c.number(6, x)});
  });
  addPiecewise(t, "hardtanh", 1, 3, [](Call& c, NodeRef x) {
    return c.op("Clip", {x, setting(c, 1, -1, x), setting(c, 2, 1, x)});
  });
  addPiecewise(t, "threshold", 3, 3, [](Call& c, NodeRef x) {
    return c.op("Where", {c.op("LessOrEqual", {x, setting(c, 1, 0, x)}), setting(c, 2, 0, x), x});
  });
}

}  // namespace nom::transforms::lowering
