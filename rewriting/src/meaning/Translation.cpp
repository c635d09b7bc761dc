#include "Translation.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unordered_map>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::rules::meaning {
namespace {

using namespace repr;
using enum Step::Kind;
using Layout = std::vector<int>;

/// A step, with arithmetic that adds more.
struct Expr {
  Expr add(Step made) const {
    steps->push_back(made);
    return {steps, steps->size() - 1};
  }
  Expr number(double value) const { return add({.kind = Number, .number = value}); }
  Expr map(Step::Kind kind) const { return add({kind, at, at}); }
  Expr with(Step::Kind kind, Expr other) const { return add({kind, at, other.at}); }
  Expr over(Step::Kind kind, AxisSet axes) const { return add({kind, at, at, axes}); }

  Expr operator+(Expr b) const { return with(Add, b); }
  Expr operator-(Expr b) const { return with(Sub, b); }
  Expr operator*(Expr b) const { return with(Mul, b); }
  Expr operator/(Expr b) const { return with(Div, b); }
  Expr operator+(double b) const { return *this + number(b); }
  Expr operator*(double b) const { return *this * number(b); }
  Expr operator-() const { return *this * -1; }

  Expr smaller(Expr b) const { return -(-*this).with(Larger, -b); }
  Expr positive() const { return with(Larger, number(0)); }
  Expr sigmoid() const { return number(1) / ((-*this).map(Exp) + 1); }
  Expr ramp(double slope, double offset) const {
    return (*this * slope + offset).positive().smaller(number(1));
  }

  std::vector<Step>* steps = nullptr;
  std::size_t at = 0;
};

/// An operator with its data operands. One that is left out has no steps.
struct Use {
  bool has(std::size_t index) const { return index < operands.size() && operands[index].steps; }
  Expr x() const { return operands[0]; }
  Expr setting(const char* name) const { return x().number(op.getFloat(name)); }

  const NeuralNetOperator& op;
  std::vector<Expr> operands;
  /// Those that it reduces or normalises.
  AxisSet axes = 0;
};

template <Step::Kind kKind>
Expr mapped(const Use& use) {
  return use.x().map(kKind);
}

template <Step::Kind kKind>
Expr folded(const Use& use) {
  Expr total = use.x();
  for (const Expr each : std::span(use.operands).subspan(1)) total = total.with(kKind, each);
  return total;
}

template <Step::Kind kKind>
Expr reduced(const Use& use) {
  return use.x().over(kKind, use.axes);
}

Expr unchanged(const Use& use) { return use.x(); }

Expr geluOf(const Use& use) {
  const Expr x = use.x();
  if (use.op.getString("approximate") != "tanh")
    return x * ((x * std::sqrt(0.5)).map(Erf) + 1) * 0.5;
  return x * (((x + x * x * x * 0.044715) * std::sqrt(2 / std::numbers::pi)).map(Tanh) + 1) * 0.5;
}

Expr clipOf(const Use& use) {
  const Expr above = use.has(1) ? use.x().with(Larger, use.operands[1]) : use.x();
  return use.has(2) ? above.smaller(use.operands[2]) : above;
}

Expr leaky(Expr x, Expr slope) {
  const Expr positive = x.positive();
  return positive + (x - positive) * slope;
}

Expr eluOf(const Use& use) {
  const Expr positive = use.x().positive();
  return positive + ((use.x() - positive).map(Exp) + -1) * use.setting("alpha");
}

Expr belowLargest(const Use& use) { return use.x() - reduced<Largest>(use); }
Expr logOfSum(Expr x, AxisSet axes) { return x.map(Exp).over(Sum, axes).map(Log); }

Expr softmaxOf(const Use& use) {
  const Expr powers = belowLargest(use).map(Exp);
  return powers / powers.over(Sum, use.axes);
}

Expr normalized(Expr x, const Use& use) {
  const Expr y =
      x / ((x * x).over(Mean, use.axes) + use.setting("epsilon")).map(Sqrt) * use.operands[1];
  return use.has(2) ? y + use.operands[2] : y;
}

/// How an operator's result lies in the frame, and which axes it works on.
enum class Form : std::uint8_t { Pointwise, Cast, View, Expand, Reduction, AlongAxis, FromAxis };

struct Row : Admitted {
  Form form = Form::Pointwise;
  Expr (*build)(const Use&) = nullptr;
};

std::unordered_map<const OpDef*, Row> makeRows() {
  std::unordered_map<const OpDef*, Row> rows;
  Form form = Form::Pointwise;
  std::size_t dataOperands = SIZE_MAX;
  const auto add = [&](const char* name, Families families, Expr (*build)(const Use&),
                       bool isGated = false) {
    rows[&operatorNamed(name)] = {{families, dataOperands, isGated}, form, build};
  };
  add("Add", 0, folded<Add>);
  add("Sum", 0, folded<Add>);
  add("Sub", 0, folded<Sub>);
  add("Mul", 0, folded<Mul>);
  add("Div", 0, folded<Div>);
  // The root of a square has a kink.
  add("Pow", kRoot | kKink, folded<Pow>);
  add("Neg", 0, [](const Use& u) { return -u.x(); });
  add("Reciprocal", 0, [](const Use& u) { return u.x().number(1) / u.x(); });
  add("Sqrt", kRoot | kKink, mapped<Sqrt>);
  add("Exp", kExponential, mapped<Exp>);
  add("Expm1", kExponential, [](const Use& u) { return u.x().map(Exp) + -1; });
  add("Log", kExponential | kRoot, mapped<Log>);
  add("Log1p", kExponential | kRoot, [](const Use& u) { return (u.x() + 1).map(Log); });
  add("Softplus", kExponential, mapped<Softplus>);
  add("Tanh", kExponential, mapped<Tanh>);
  add("Sigmoid", kExponential, [](const Use& u) { return u.x().sigmoid(); });
  add("Erf", kErrorFunction, mapped<Erf>);
  add("Sin", kCircular, mapped<Sin>);
  add("Cos", kCircular, mapped<Cos>);
  add("Atan", kCircular, mapped<Atan>);
  add("Gelu", kErrorFunction | kExponential, geluOf, true);
  add(
      "Swish", kExponential,
      [](const Use& u) { return u.x() * (u.x() * u.setting("alpha")).sigmoid(); }, true);
  add(
      "Mish", kExponential, [](const Use& u) { return u.x() * u.x().map(Softplus).map(Tanh); },
      true);
  add("Max", kKink, folded<Larger>);
  add("Min", kKink, [](const Use& u) {
    Expr least = u.x();
    for (const Expr each : std::span(u.operands).subspan(1)) least = least.smaller(each);
    return least;
  });
  add("Abs", kKink, [](const Use& u) { return u.x().with(Larger, -u.x()); });
  add("Relu", kKink, [](const Use& u) { return u.x().positive(); });
  add("Clip", kKink, clipOf);
  add("LeakyRelu", kKink, [](const Use& u) { return leaky(u.x(), u.setting("alpha")); });
  add("PRelu", kKink, [](const Use& u) { return leaky(u.x(), u.operands[1]); });
  add("Elu", kExponential | kKink, eluOf);
  add("HardSigmoid", kKink,
      [](const Use& u) { return (u.x() * u.setting("alpha") + u.setting("beta")).ramp(1, 0); });
  add("HardSwish", kKink, [](const Use& u) { return u.x() * u.x().ramp(1.0 / 6, 0.5); });
  form = Form::FromAxis;
  add("RMSNormalization", kReduction | kRoot, [](const Use& u) { return normalized(u.x(), u); });
  add("LayerNormalization", kReduction | kRoot,
      [](const Use& u) { return normalized(u.x() - reduced<Mean>(u), u); });

  dataOperands = 1;
  form = Form::AlongAxis;
  add("Softmax", kReduction | kExponential, softmaxOf);
  add("LogSoftmax", kReduction | kExponential, [](const Use& u) {
    const Expr below = belowLargest(u);
    return below - logOfSum(below, u.axes);
  });
  form = Form::Reduction;
  add("ReduceSum", kReduction, reduced<Sum>);
  add("ReduceMean", kReduction, reduced<Mean>);
  add("ReduceMax", kReduction, reduced<Largest>);
  add("ReduceMin", kReduction, [](const Use& u) { return -(-u.x()).over(Largest, u.axes); });
  add("ReduceSumSquare", kReduction,
      [](const Use& u) { return (u.x() * u.x()).over(Sum, u.axes); });
  add("ReduceL2", kReduction | kRoot,
      [](const Use& u) { return (u.x() * u.x()).over(Sum, u.axes).map(Sqrt); });
  add("ReduceLogSum", kReduction | kExponential,
      [](const Use& u) { return reduced<Sum>(u).map(Log); });
  add("ReduceLogSumExp", kReduction | kExponential,
      [](const Use& u) { return logOfSum(belowLargest(u), u.axes) + reduced<Largest>(u); });
  form = Form::Cast;
  for (const char* name : {"Cast", "CastLike"}) add(name, 0, unchanged);
  form = Form::View;
  for (const char* name : {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze"})
    add(name, 0, unchanged);
  form = Form::Expand;
  add("Expand", 0, unchanged);
  return rows;
}

const Row* rowOf(NodeRef op) {
  static const std::unordered_map<const OpDef*, Row> kRows = makeRows();
  const auto found = kRows.find(&nn::getDef(op));
  return found == kRows.end() ? nullptr : &found->second;
}

/// The size that a value holds as a float, or null.
const Dim* sizeIn(NodeRef value) {
  const NodeRef op = nn::getProducer(value);
  const Dims* sizes = op && nn::hasTrait(op, Trait::Converts)
                          ? nn::getType(nn::getInput(op, 0)).elements()
                          : nullptr;
  return sizes && sizes->size() == 1 ? sizes->data() : nullptr;
}

bool isFixedWithin(NodeRef value, int depth) {
  const NodeRef op = nn::getProducer(value);
  if (!op) return nn::getConstant(value) || nn::isAbsent(value);
  const Row* row = depth > 0 ? rowOf(op) : nullptr;
  if (!row || row->form > Form::Cast) return false;
  if (sizeIn(value)) return true;
  for (std::size_t index = 0; index < std::min(row->dataOperands, op->getInDegree()); ++index) {
    if (!isFixedWithin(nn::getInput(op, index), depth - 1)) return false;
  }
  return true;
}

AxisSet setOf(std::span<const int> layout) {
  AxisSet axes = 0;
  for (const int axis : layout) axes |= axis < 0 ? 0 : 1U << axis;
  return axes;
}

class Translator {
 public:
  Translator(NodeRef input, FunctionRef<bool(NodeRef)> isInside)
      : frame_(nn::getType(input).dims()), dtype_(dtypeOf(input)), isInside_(isInside) {
    placed_.push_back({input, origin().add({Input}), alignedWithFrame(input)});
  }

  Translation finish(NodeRef root) {
    Placed result = place(root);
    made_.formula.result = result.step.at;
    made_.formula.layout = std::move(result.layout);
    return std::move(made_);
  }

 private:
  struct Placed {
    NodeRef value;
    Expr step;
    Layout layout;
  };

  Expr origin() { return {&made_.formula.steps}; }

  [[noreturn]] static void misfit(NodeRef value) {
    fail("the axes of {} are not those of the data", nn::describe(value));
  }

  static const Dims& dimsOf(NodeRef value) {
    if (!nn::getType(value).hasRank()) fail("the rank of {} is not known", nn::describe(value));
    return nn::getType(value).dims();
  }

  Layout alignedWithFrame(NodeRef value) const {
    const Dims& dims = dimsOf(value);
    Layout layout;
    for (auto axis = std::ssize(frame_) - std::ssize(dims); const Dim& dim : dims) {
      if (dim != 1 && (axis < 0 || dim != frame_[static_cast<std::size_t>(axis)])) misfit(value);
      layout.push_back(dim == 1 ? -1 : static_cast<int>(axis));
      ++axis;
    }
    return layout;
  }

  Placed place(NodeRef value) {
    const auto known = std::ranges::find(placed_, value, &Placed::value);
    if (known != placed_.end()) return *known;
    const NodeRef op = nn::getProducer(value);
    Placed made = sizeIn(value)                             ? extent(value)
                  : op && (isInside_(op) || isFixed(value)) ? resultOf(op, value)
                                                            : leaf(value);
    return placed_.emplace_back(std::move(made));
  }

  Placed extent(NodeRef value) {
    for (std::size_t first = frame_.size(); first-- > 0;) {
      Dim count = 1;
      AxisSet axes = 0;
      for (std::size_t axis = first; axis < frame_.size(); ++axis) {
        count = count * frame_[axis];
        axes |= 1U << axis;
        if (count == *sizeIn(value))
          return {value, origin().add({.kind = Extent, .axes = axes}), alignedWithFrame(value)};
      }
    }
    misfit(value);
  }

  Placed leaf(NodeRef value) {
    // Adding a huge number and taking it away again is no identity in floats.
    constexpr double kLargestNumber = 0x1p18;
    Layout layout = alignedWithFrame(value);
    const TensorData* data = nn::getConstant(value);
    if (!isComputable(dtypeOf(value)) || (data && data->size() == 0)) misfit(value);
    bool isUniform = data != nullptr;
    for (std::int64_t at = 1; isUniform && at < data->size(); ++at)
      isUniform = data->doubleAt(at) == data->doubleAt(0);
    Step step{.kind = Leaf, .a = made_.leaves.size(), .axes = setOf(layout)};
    if (isUniform) {
      step = {.kind = Number, .axes = step.axes, .number = data->doubleAt(0)};
      if (!(std::abs(step.number) <= kLargestNumber))
        fail("the constant {:g} is too large", step.number);
      if (isHalf(data->dtype())) made_.precision = data->dtype();
    }
    (isUniform ? made_.uniforms : made_.leaves).push_back(value);
    return {value, origin().add(step), std::move(layout)};
  }

  static void broadcast(Layout& layout, const Layout& other, NodeRef result) {
    if (other.size() > layout.size())
      layout.insert(layout.begin(), other.size() - layout.size(), -1);
    for (auto own = layout.end() - std::ssize(other); const int axis : other) {
      if (axis >= 0 && *own != axis && (*own >= 0 || std::ranges::count(layout, axis) > 0))
        misfit(result);
      *own = std::max(*own, axis);
      ++own;
    }
  }

  /// Of a reshape that only puts in or takes out axes of size 1.
  Layout viewed(Layout layout, NodeRef result) const {
    std::erase(layout, -1);
    Layout made;
    auto next = layout.begin();
    for (const Dim& dim : dimsOf(result)) {
      if (dim != 1 && (next == layout.end() || dim != frame_[static_cast<std::size_t>(*next)]))
        misfit(result);
      made.push_back(dim == 1 ? -1 : *next++);
    }
    if (next != layout.end()) misfit(result);
    return made;
  }

  /// Returns the frame's axes that the operator runs over, and takes them out of the layout.
  static AxisSet takeReduced(NodeRef op, Layout& layout) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    const NodeRef given = nn::getInput(op, 1);
    const TensorData* axes = given ? nn::getConstant(given) : nullptr;
    if (given && !axes && !nn::isAbsent(given))
      fail("the axes of {} are no constant", nn::describe(op));
    const std::vector<bool> isReduced =
        reducedAxes(data, axes ? axes->toInts() : Ints(), layout.size());
    Layout taken, left;
    for (std::size_t axis = 0; axis < layout.size(); ++axis) {
      (isReduced[axis] ? taken : left).push_back(layout[axis]);
      if (isReduced[axis] && data.getInt("keepdims") != 0) left.push_back(-1);
    }
    layout = std::move(left);
    return setOf(taken);
  }

  Placed resultOf(NodeRef op, NodeRef result) {
    const Row* row = rowOf(op);
    if (!row || result != nn::getOutput(op))
      fail("{} is not among the operators that probes can tell apart", nn::getName(op));
    const DType dtype = dtypeOf(result);
    if (!isFloating(dtype) || (dtype != dtype_ && sizeOf(dtype) <= sizeOf(dtype_)))
      fail("{} rounds to {}", nn::describe(op), toString(dtype));
    made_.widens = made_.widens || (dtype != dtype_ && isInside_(op));
    Use use{*nn::get<NeuralNetOperator>(op)};
    Layout layout;
    for (std::size_t index = 0; index < std::min(row->dataOperands, op->getInDegree()); ++index) {
      const NodeRef value = nn::getInput(op, index);
      const Placed operand = nn::isAbsent(value) ? Placed() : place(value);
      use.operands.push_back(operand.step);
      broadcast(layout, operand.layout, result);
      if (index > 0 || row->form < Form::AlongAxis) continue;
      const std::span rest =
          std::span(layout).subspan(wrapAxis(use.op.getInt("axis"), layout.size()));
      use.axes = setOf(row->form == Form::AlongAxis ? rest.first(1) : rest);
    }
    if (row->form == Form::View) layout = viewed(layout, result);
    if (row->form == Form::Reduction) use.axes = takeReduced(op, layout);
    if (row->form == Form::Expand) broadcast(layout, alignedWithFrame(result), result);
    return {result, row->build(use), std::move(layout)};
  }

  const Dims& frame_;
  DType dtype_;
  FunctionRef<bool(NodeRef)> isInside_;
  Translation made_;
  std::vector<Placed> placed_;
};

}  // namespace

const Admitted* admitted(NodeRef op) { return rowOf(op); }

bool isFixed(NodeRef value) { return isFixedWithin(value, 3); }

Translation translate(NodeRef root, NodeRef input, FunctionRef<bool(NodeRef)> isInside) {
  return Translator(input, isInside).finish(root);
}

}  // namespace nom::rules::meaning
