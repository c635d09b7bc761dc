#include "Formula.h"

#include <algorithm>
#include <cmath>

namespace nom::rules::meaning {
namespace {

using enum Step::Kind;

double largerOf(double a, double b) { return a > b || std::isnan(a) ? a : b; }

double valueOfStep(Step::Kind kind, double a, double b) {
  switch (kind) {
    case Sqrt: return std::sqrt(a);
    case Exp: return std::exp(a);
    case Log: return std::log(a);
    case Softplus: return largerOf(a, 0) + std::log1p(std::exp(-std::abs(a)));
    case Tanh: return std::tanh(a);
    case Erf: return std::erf(a);
    case Sin: return std::sin(a);
    case Cos: return std::cos(a);
    case Atan: return std::atan(a);
    case Add: return a + b;
    case Sub: return a - b;
    case Mul: return a * b;
    case Div: return a / b;
    case Pow: return b == 2 ? a * a : std::pow(a, b);
    default: return largerOf(a, b);
  }
}

}  // namespace

std::size_t Formula::count(Step::Kind kind) const {
  return static_cast<std::size_t>(std::ranges::count(steps, kind, &Step::kind));
}

AxisSet Formula::reducedAxes() const {
  AxisSet axes = 0;
  for (const Step& step : steps) axes |= step.isReduction() || step.kind == Extent ? step.axes : 0;
  return axes;
}

Families Formula::familiesOf(const Step& step) const {
  switch (step.kind) {
    case Exp:
    case Log:
    case Softplus:
    case Tanh: return kExponential;
    case Erf: return kErrorFunction;
    case Sin:
    case Cos:
    case Atan: return kCircular;
    case Sqrt: return kRoot;
    case Larger: return kKink;
    case Pow: return steps[step.b].number != std::trunc(steps[step.b].number) ? kRoot : 0;
    default: return step.isReduction() ? kReduction : 0;
  }
}

bool Formula::isAffineIn(const std::vector<std::size_t>& unknowns) const {
  constexpr int kCurved = 2;
  std::vector<int> degrees;
  for (const Step& step : steps) {
    const int a = step.readsA() ? degrees[step.a] : 0, b = step.readsB() ? degrees[step.b] : 0;
    int degree = a + b == 0 ? 0 : kCurved;
    if (step.kind == Unknown) degree = static_cast<int>(std::ranges::count(unknowns, step.a));
    if (step.kind == Add || step.kind == Sub) degree = std::max(a, b);
    if (step.kind == Mul || (step.kind == Div && b == 0)) degree = std::min(a + b, kCurved);
    degrees.push_back(degree);
  }
  return degrees[result] < kCurved;
}

bool Formula::isGated() const {
  constexpr Families kVaries = 1U << 31;
  std::vector<Families> below;
  for (const Step& step : steps) {
    const Families a = step.readsA() ? below[step.a] : 0, b = step.readsB() ? below[step.b] : 0;
    if ((step.kind == Mul || step.kind == Div) && std::min(a, b) == kVaries &&
        (std::max(a, b) & kTranscendental) != 0)
      return true;
    below.push_back(step.kind == Input ? kVaries : (a | b) == 0 ? 0 : a | b | familiesOf(step));
  }
  return false;
}

double Formula::at(double input) const {
  Elements values(steps.size());
  for (std::size_t index = 0; const Step& step : steps) {
    if (step.isReduction() || (step.kind > Number && !step.readsA())) return NAN;
    values[index++] = step.kind == Input ? input
                      : step.kind == Number
                          ? step.number
                          : valueOfStep(step.kind, values[step.a], values[step.b]);
  }
  return values[result];
}

Machine::Machine(const Formula& formula, Shape shape)
    : formula_(formula),
      shape_(std::move(shape)),
      values_(formula.steps.size()),
      sidesSeen_(formula.steps.size()) {}

const Elements& Machine::run(const Elements& input, std::span<const Elements> given) {
  for (std::size_t index = 0; index < values_.size(); ++index) {
    const Step& step = formula_.steps[index];
    Elements& values = values_[index];
    if (step.kind == Number || step.kind == Extent) {
      double number = step.kind == Number ? step.number : 1;
      for (std::size_t axis = 1; step.kind == Extent && axis < shape_.size(); ++axis)
        number *= (step.axes >> (axis - 1) & 1) != 0 ? static_cast<double>(shape_[axis]) : 1;
      values.resize(input.size(), number);
    } else if (!step.readsA()) {
      values = step.kind == Input ? input : given[step.a];
    } else if (step.isReduction()) {
      reduce(step, values = values_[step.a]);
    } else {
      const Elements &a = values_[step.a], &b = values_[step.b];
      values.resize(input.size());
      for (std::size_t at = 0; at < values.size(); ++at)
        values[at] = valueOfStep(step.kind, a[at], b[at]);
      for (std::size_t at = 0; step.kind == Larger && at < values.size(); ++at)
        sidesSeen_[index] |= a[at] > b[at] ? 1U : a[at] < b[at] ? 2U : 0U;
    }
  }
  return values_[formula_.result];
}

bool Machine::hasCrossedEachKink() const {
  return std::ranges::count(sidesSeen_, 3U) == static_cast<std::ptrdiff_t>(formula_.count(Larger));
}

void Machine::reduce(const Step& step, Elements& values) const {
  std::size_t stride = 1;
  for (std::size_t axis = shape_.size(); axis-- > 1;
       stride *= static_cast<std::size_t>(shape_[axis])) {
    if ((step.axes >> (axis - 1) & 1) == 0) continue;
    const std::size_t span = stride * static_cast<std::size_t>(shape_[axis]);
    for (std::size_t line = 0; line < values.size() / span * stride; ++line) {
      const std::size_t first = line / stride * span + line % stride;
      double total = values[first];
      for (std::size_t at = first + stride; at < first + span; at += stride)
        total = step.kind == Largest ? largerOf(total, values[at]) : total + values[at];
      if (step.kind == Mean) total /= static_cast<double>(shape_[axis]);
      for (std::size_t at = first; at < first + span; at += stride) values[at] = total;
    }
  }
}

}  // namespace nom::rules::meaning
