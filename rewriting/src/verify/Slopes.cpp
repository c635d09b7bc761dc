#include "Slopes.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_set>

#include "nomnigraph/Internal/Dice.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms {
namespace {

using namespace repr;
using Doubles = std::vector<double>;

/// The operators from the operands to the results, in order.
Nodes forwardOperators(const Derivation& claim) {
  const std::unordered_set<NodeRef> operands(claim.operands.begin(), claim.operands.end());
  std::unordered_set<NodeRef> seen;
  Nodes ops;
  // A pattern is a few operators deep, and bounds the recursion.
  const auto visit = [&](const auto& self, NodeRef op, int depth) -> bool {
    constexpr int kDeepest = 16;
    if (!seen.insert(op).second) return std::ranges::count(ops, op) > 0;
    bool isBetween = depth == 0;
    for (const NodeRef value : nn::getInputs(op)) {
      const bool goesOn = claim.isNested && depth < kDeepest && nn::hasProducer(value);
      if (operands.contains(value) || (goesOn && self(self, nn::getProducer(value), depth + 1)))
        isBetween = true;
    }
    if (isBetween) ops.push_back(op);
    return isBetween;
  };
  visit(visit, nn::getProducer(claim.results.front()), 0);
  return ops;
}

/// A tensor's elements, or those of a sequence's tensors end to end, as its gradient has them.
Doubles doublesOf(const kernels::RunValue& value) {
  if (!value.sequence) return value.tensor.toDoubles();
  Doubles all;
  for (const TensorData& each : *value.sequence)
    std::ranges::copy(each.toDoubles(), std::back_inserter(all));
  return all;
}

bool repeats(Doubles elements) {
  std::ranges::sort(elements);
  return std::ranges::adjacent_find(elements) != elements.end();
}

/// A value in the shape of `like`, with these elements.
kernels::RunValue withDoubles(const kernels::RunValue& like, DType dtype, const Doubles& elements) {
  if (!like.sequence) return {rules::detail::tensorOf(dtype, like.tensor.shape(), elements)};
  kernels::Sequence parts;
  for (auto next = elements.begin(); const TensorData& each : *like.sequence) {
    parts.push_back(rules::detail::tensorOf(dtype, each.shape(), {next, next + each.size()}));
    next += each.size();
  }
  return {.sequence = std::make_shared<kernels::Sequence>(std::move(parts)), .elementType = dtype};
}

}  // namespace

class Slopes::Test {
 public:
  Test(const Slopes& slopes, bool isWide, std::uint64_t seed, Effort& effort)
      : slopes_(slopes),
        code_(isWide ? *slopes.wide_ : *slopes.own_),
        isWide_(isWide),
        effort_(effort),
        random_(seed) {}

  Finding run(const Values& given) {
    for (std::size_t index = 0; index < given.size(); ++index)
      point_.push_back(tamed(given[index], std::ranges::count(slopes_.owners_, index) > 0));
    results_ = code_.forward.run(point_, effort_);
    std::size_t total = 0, numbers = 0;
    for (const kernels::RunValue& result : results_) {
      const Doubles elements = doublesOf(result);
      total += elements.size();
      numbers += std::ranges::count_if(elements, [](double each) { return std::isfinite(each); });
    }
    isOutsideDomain_ = numbers < total;
    if (isOutsideDomain_ && numbers == 0)
      return {Finding::Kind::Vacuous, "the operator has no result that is a number"};
    Values inputs = point_;
    for (std::size_t index = 0; const kernels::RunValue& result : results_) {
      const std::size_t first = slopes_.firstAlike_[index];
      inputs.push_back(first == index++ ? cotangentFor(result) : inputs[point_.size() + first]);
      cotangents_.push_back(doublesOf(inputs.back()));
    }
    // The constants in 16-bit code are coarse, also when it computes in float64.
    const auto isCoarse = [](const kernels::RunValue& each) { return isHalf(each.type().dtype()); };
    tolerance_ = isWide_ && std::ranges::none_of(given, isCoarse) ? 2e-3 : 5e-2;
    const Values gradients = code_.both.run(inputs, effort_);
    for (std::size_t index = 0; index < point_.size(); ++index) {
      if (std::ranges::count(slopes_.owners_, index) == 0) continue;
      if (Finding finding = along(index, gradients); finding.kind != Finding::Kind::Same)
        return finding;
    }
    return {};
  }

 private:
  double normal() { return std::normal_distribution<double>()(random_); }
  DType typeFor(const kernels::RunValue& value) const {
    return isWide_ ? DType::Float64 : value.type().dtype();
  }

  /// A mask at the lowest float would swallow every step. A gradient holds at other points too.
  kernels::RunValue tamed(const kernels::RunValue& value, bool isOperand) {
    constexpr double kLargest = 1e3, kJitter = 1e-3;
    if (!isFloating(value.type().dtype())) return value;
    Doubles elements = doublesOf(value);
    for (double& each : elements) {
      each = std::isnan(each) ? 0 : std::clamp(each, -kLargest, kLargest);
      // Towards 0 or upwards from it, which keeps it inside the domain of a root or an arcsine.
      const double share = kJitter * std::uniform_real_distribution(0.5, 1.5)(random_);
      if (isOperand) each = each == 0 ? share : each * (1 - share);
    }
    return withDoubles(value, typeFor(value), elements);
  }

  kernels::RunValue cotangentFor(const kernels::RunValue& result) {
    Doubles elements = doublesOf(result);
    for (double& each : elements) each = std::isfinite(each) ? normal() : 0;
    const Shape shape = result.sequence ? Shape{std::ssize(elements)} : result.tensor.shape();
    return {rules::detail::tensorOf(typeFor(result), shape, elements)};
  }

  /// A sum, and the root of the sum of its terms' squares, which is how large it is likely to be.
  struct Sum {
    void add(double term) {
      value += term;
      squares += term * term;
    }
    double size() const { return std::sqrt(squares); }
    double value = 0, squares = 0;
  };

  /// How far the loss moves when an input does, and how far its gradient says.
  struct Change {
    Sum found, claimed, rounding;
  };

  Change move(std::size_t input, const Doubles& steps, double sign, const Doubles& gradient) {
    const Doubles from = doublesOf(point_[input]);
    Doubles to = from;
    for (std::size_t at = 0; at < to.size(); ++at) to[at] += sign * steps[at];
    Values moved = point_;
    moved[input] = withDoubles(point_[input], typeFor(point_[input]), to);
    to = doublesOf(moved[input]);
    Change change;
    for (std::size_t at = 0; at < to.size(); ++at)
      change.claimed.add(sign * gradient[at] * (to[at] - from[at]));
    const Values results = code_.forward.run(moved, effort_);
    for (std::size_t index = 0; index < results.size(); ++index) {
      const Doubles before = doublesOf(results_[index]), after = doublesOf(results[index]);
      if (before.size() != after.size()) fail("the shape of its result changes with the values");
      for (std::size_t at = 0; at < after.size(); ++at) {
        const double weight = cotangents_[index][at];
        if (weight == 0) continue;
        change.found.add(sign * weight * (after[at] - before[at]));
        change.rounding.add(weight * before[at]);
      }
    }
    return change;
  }

  Finding along(std::size_t input, const Values& gradients) {
    Doubles steps = doublesOf(point_[input]), gradient(steps.size());
    for (std::size_t index = 0; index < gradients.size(); ++index) {
      if (slopes_.owners_[index] != input) continue;
      const Doubles part = doublesOf(gradients[index]);
      if (part.size() != gradient.size()) {
        return {Finding::Kind::Misfits,
                fmt::format("the gradient of {} has another size", slopes_.names_[input])};
      }
      std::ranges::transform(gradient, part, gradient.begin(), std::plus());
    }
    // Where there is no result, as for the root of a negative number, there is no gradient.
    std::size_t leftOut = 0;
    for (std::size_t at = 0; isOutsideDomain_ && at < steps.size(); ++at) {
      if (std::isfinite(gradient[at])) continue;
      steps[at] = gradient[at] = 0;
      if (++leftOut == steps.size())
        return {Finding::Kind::Vacuous, "the values lie outside the operator's domain"};
    }
    // Each step is relative, so that it crosses no kink at 0, and leaves no domain.
    const double relative = isWide_ ? 1e-7 : 3e-3, epsilon = isWide_ ? 1e-15 : 1e-6;
    for (double& each : steps) each *= relative * normal();
    const Change up = move(input, steps, 1, gradient), down = move(input, steps, -1, gradient);
    const double found = up.found.value + down.found.value,
                 claimed = up.claimed.value + down.claimed.value;
    const double size = std::max(up.found.size(), up.claimed.size());
    const double noise = 4 * epsilon * up.rounding.size();
    const double allowed = tolerance_ * size + noise;
    if (!std::isfinite(found) || std::abs(up.found.value - down.found.value) > allowed / 2)
      return {Finding::Kind::Vacuous, "the values lie at a kink"};
    if (!isWide_ && noise > size / 10)
      return {Finding::Kind::Vacuous, "finite differences are lost in rounding"};
    if (std::isfinite(claimed) && std::abs(found - claimed) <= allowed) return {};
    if (slopes_.distinct_ && repeats(doublesOf(point_[*slopes_.distinct_])))
      return {Finding::Kind::Vacuous, "indices repeat, which leaves the result open"};
    return {Finding::Kind::Differs,
            fmt::format("along a random direction of {} the slope is {:.6g}, and finite "
                        "differences give {:.6g}",
                        slopes_.names_[input], claimed / relative / 2, found / relative / 2)};
  }

  const Slopes& slopes_;
  const Code& code_;
  bool isWide_, isOutsideDomain_ = false;
  double tolerance_ = 0;
  Effort& effort_;
  std::mt19937_64 random_;
  Values point_, results_;
  std::vector<Doubles> cotangents_;
};

Slopes::Slopes(const Step& step, const rules::RuleSet& rules) {
  const Derivation& claim = *step.derivation;
  const Nodes forward = forwardOperators(claim);
  Nodes all = forward;
  std::ranges::copy_if(step.created, std::back_inserter(all), [](NodeRef node) {
    return nn::is<NeuralNetOperator>(node) && !nn::get<Instruction>(node)->getBlock()->owner();
  });

  const std::unordered_set<NodeRef> inside(all.begin(), all.end());
  const auto inputFor = [&](NodeRef value) {
    auto found = std::ranges::find(inputs_, value);
    if (found == inputs_.end()) {
      found = inputs_.insert(found, value);
      names_.push_back(nn::describe(value));
    }
    return static_cast<std::size_t>(found - inputs_.begin());
  };
  for (const NodeRef operand : claim.operands) owners_.push_back(inputFor(operand));
  for (const NodeRef op : all) {
    for (const NodeRef value : valuesReadBy(op)) {
      if (!inside.contains(nn::getProducer(value)) &&
          std::ranges::count(claim.cotangents, value) == 0)
        inputFor(value);
    }
  }
  if (claim.distinct) distinct_ = inputFor(claim.distinct);
  // A constant that is added may be a mask too.
  for (const NodeRef op : forward) {
    for (const NodeRef value : nn::getInputs(op)) {
      if (nn::getConstant(value) && isFloating(nn::getType(value).dtype()) &&
          nn::hasTrait(op, Trait::Pointwise))
        inputFor(value);
    }
  }

  for (const NodeRef cotangent : claim.cotangents)
    firstAlike_.push_back(std::ranges::find(claim.cotangents, cotangent) -
                          claim.cotangents.begin());
  Nodes withCotangents = inputs_;
  std::ranges::copy(claim.cotangents, std::back_inserter(withCotangents));
  for (std::optional<Code>* code : {&wide_, &own_}) {
    code->emplace(Code{{inputs_, forward, claim.results, rules},
                       {withCotangents, all, claim.gradients, rules}});
  }
  wide_->forward.smooth();
  own_->forward.smooth();
  wide_->forward.widen();
  wide_->both.widen();
}

Finding Slopes::test(const Values& inputs, std::uint64_t seed, Effort& effort) const {
  Finding finding;
  for (const bool isWide : {true, false}) {
    try {
      return Test(*this, isWide, seed, effort).run(inputs);
    } catch (const Error& error) {
      finding = {Finding::Kind::Vacuous, error.what()};  // a kernel may not take float64
    }
  }
  return finding;
}

}  // namespace nom::transforms
