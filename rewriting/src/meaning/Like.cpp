#include "Like.h"

#include <algorithm>
#include <cmath>

#include "Regions.h"
#include "nomnigraph/Internal/Dice.h"
#include "nomnigraph/Internal/Expression.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules::detail {
namespace {

using namespace repr;

/// The weights of a region are not in it, so it serves every layer.
std::string keyOf(const meaning::Translation& region, const Shape& sizes) {
  std::string key;
  const auto add = [&](auto... parts) {
    (key.append(reinterpret_cast<const char*>(&parts), sizeof parts), ...);
  };
  add(region.precision, region.formula.result, sizes.size(), region.formula.layout.size());
  for (const std::int64_t size : sizes) add(size);
  for (const int axis : region.formula.layout) add(axis);
  for (const meaning::Step& step : region.formula.steps)
    add(step.kind, step.a, step.b, step.axes, step.number);
  return key;
}

/// Leading sizes of 1 say nothing in a tensor that is broadcast.
Shape withoutLeadingOnes(const Shape& shape) {
  return {std::ranges::find_if(shape, [](std::int64_t size) { return size != 1; }), shape.end()};
}

/// Exporters cast around a norm because its squares overflow in 16 bits. One standard operator
/// widens what it needs to itself, and so does a formula that has a Cast.
bool seesToPrecision(const Term& result) {
  if (!result.def) return false;
  if (const Body* body = result.def->body.target<Body>())
    return seesToPrecision(body->results.front());
  bool hasCast = false;
  forEachTerm(result, [&](const Term& each) {
    hasCast = hasCast || (each.def && each.def->name == "Cast");
  });
  return hasCast || (result.def->isStandard() && result.def->body &&
                     std::ranges::none_of(result.arguments, &Term::def));
}

bool isFloatTensor(NodeRef value) {
  return nn::getType(value).hasRank() && isFloating(dtypeOf(value)) && isComputable(dtypeOf(value));
}

}  // namespace

Like::Like(const Meaning& pattern, const Term* result)
    : pattern_(pattern),
      result_(result ? result->def : nullptr),
      mayDropCasts_(result && seesToPrecision(*result)) {}

bool Like::differsAtOnce(const meaning::Formula& region, std::size_t rank) {
  constexpr double kInput = 0.83;
  const meaning::Formula* formula = pattern_.choices.empty() ? patternFor(rank, {}) : nullptr;
  const double wanted = formula ? formula->at(kInput) : NAN;
  return std::abs(region.at(kInput) - wanted) > 0.05 * (1 + std::abs(wanted));
}

Like::Outcome Like::match(NodeRef root, bool explains) {
  if (!isFloatTensor(root)) return {};
  // That is what stays of two outputs with one value, and a match would compute it twice again.
  if (const NodeRef op = nn::hasProducer(root) ? nn::getProducer(root) : nullptr;
      op && nn::isOperator(op, "Identity") && nn::getInput(op, 0)->getOutDegree() > 1)
    return {.why = "a copy of a value that has other uses", .nearness = 1};
  Outcome best;
  solved_.reset();
  const auto isSameConstant = [](const std::pair<Slot, Binding>& a,
                                 const std::pair<Slot, Binding>& b) {
    const auto dataOf = [](NodeRef value) {
      return value && nn::getConstant(value) ? *nn::getConstant(value) : TensorData();
    };
    return a.second.attribute == b.second.attribute &&
           dataOf(a.second.value) == dataOf(b.second.value);
  };
  // A larger region is better if what it adds cancels, as taking off the maximum before a softmax
  // does, or goes into the pattern's names. A constant that made no difference is left where it is.
  std::size_t constantsOfBest = SIZE_MAX;
  const auto visit = [&](NodeRef input, const std::vector<NodeRef>& ops) {
    if (!isFloatTensor(input) || dtypeOf(input) != dtypeOf(root)) return true;
    Outcome found;
    try {
      const meaning::Translation region = meaning::translate(
          root, input, [&](NodeRef op) { return std::ranges::count(ops, op) > 0; });
      const std::size_t constants = region.leaves.size() + region.uniforms.size();
      if (constants > constantsOfBest && (pattern_.unknowns.empty() || best.names.empty()))
        return false;
      if (ops.size() == 1 && &nn::getDef(ops[0]) == result_ && result_->body) {
        best = {.why = "the very operator that the rule makes", .nearness = 1};
        constantsOfBest = constants;
        return true;
      }
      if (region.widens && !mayDropCasts_)
        fail("it computes in a wider type than the result would");
      if (!explains && differsAtOnce(region.formula, nn::getType(input).rank())) return true;
      found = matchRegion(input, region);
      if (constants > constantsOfBest &&
          std::ranges::equal(found.names, best.names, isSameConstant))
        return false;
      if (!found.names.empty()) constantsOfBest = constants;
    } catch (const Error& error) {
      found = {.why = error.what(), .nearness = 2};
    }
    if (!found.names.empty()) {
      best = std::move(found);
    } else if (explains && constantsOfBest == SIZE_MAX && found.nearness >= best.nearness) {
      best = {.why = fmt::format("{} from {} on, but {}", plural(ops.size(), "operator"),
                                 nn::describe(input), found.why),
              .nearness = found.nearness};
    }
    return true;
  };
  const std::vector<NodeRef> ends = meaning::forEachRegion(root, pattern_, visit);
  if (explains && best.names.empty() && best.why.empty() && !ends.empty()) {
    const auto describe = [](NodeRef value) {
      return nn::describe(nn::hasProducer(value) ? nn::getProducer(value) : value);
    };
    best = {.why = "no function of one value and weights: its operators start from " +
                   join(ends, " and ", describe),
            .nearness = 1};
  }
  return best;
}

const meaning::Formula* Like::patternFor(std::size_t rank,
                                         const std::vector<AttributeValue>& chosen) {
  const auto [entry, isNew] = formulas_.try_emplace(fmt::format(
      "{} {}", rank,
      join(chosen, " ", [](const AttributeValue& each) { return repr::toString(each); })));
  std::optional<meaning::Formula>& formula = entry->second;
  try {
    if (isNew) formula = pattern_.formula(rank, chosen);
  } catch (const Error&) {
    return nullptr;
  }
  return formula ? &*formula : nullptr;
}

meaning::Question Like::questionFor(const meaning::Translation& region,
                                    const meaning::Formula& formula, const Shape& sizes) const {
  // A constant such as the root of 2 is only as good as its type, or as the digits that were typed.
  const double tolerance = region.precision == DType::BFloat16  ? 5e-3
                           : region.precision == DType::Float16 ? 1e-3
                                                                : 5e-5;
  meaning::Question question{region.formula, formula, sizes, {}, tolerance};
  for (const Slot slot : pattern_.unknowns)
    question.isNumber.push_back(pattern_.variables[slot].kind != SlotKind::Value);
  return question;
}

const Like::Answer& Like::answerFor(const meaning::Translation& region, const Shape& sizes) {
  constexpr std::size_t kMostRemembered = 1 << 12;
  if (answers_.size() > kMostRemembered) answers_.clear();
  const auto [entry, isNew] = answers_.try_emplace(
      keyOf(region, sizes), Answer{{"its result has other axes than the pattern's"}});
  Answer& answer = entry->second;
  if (!isNew) return answer;
  Ints axes;
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    if ((region.formula.reducedAxes() >> axis & 1) != 0)
      axes.push_back(static_cast<std::int64_t>(axis) - std::ssize(sizes));
  }
  const auto isSameAxis = [&](int own, int wanted) {
    return own == wanted || (own < 0 && sizes[static_cast<std::size_t>(wanted)] == 1);
  };
  for (auto& chosen : pattern_.combinations(axes)) {
    const meaning::Formula* formula = patternFor(sizes.size(), chosen);
    if (!formula || !std::ranges::equal(region.formula.layout, formula->layout, isSameAxis))
      continue;
    meaning::Fit fit = meaning::fit(questionFor(region, *formula, sizes));
    if (fit.fits() || fit.agreed >= answer.fit.agreed)
      answer = {std::move(fit), std::move(chosen), formula};
    if (answer.fit.fits()) break;
  }
  return answer;
}

Like::Outcome Like::matchRegion(NodeRef input, const meaning::Translation& region) {
  Shape sizes;
  for (const Dim& dim : nn::getType(input).dims())
    sizes.push_back(dim.constant().value_or(meaning::kAnySize));
  // Over one element a softmax is 1 on every probe, whatever comes before it.
  const auto reducesOne = [](const meaning::Step& step) {
    return step.isReduction() && step.axes == 0;
  };
  if (std::ranges::any_of(region.formula.steps, reducesOne))
    fail("it reduces a single element, which tells nothing");
  const Answer& answer = answerFor(region, sizes);
  meaning::Fit fit = answer.fit;
  const auto isComputed = [](const meaning::Solution& each) { return !each.leaf && !each.number; };
  if (fit.fits() && std::ranges::any_of(fit.solutions, isComputed)) {
    meaning::Question question = questionFor(region, *answer.formula, sizes);
    for (const NodeRef leaf : region.leaves) {
      if (!nn::getConstant(leaf))
        fail("a weight would have to be computed from {}, which is no constant",
             nn::describe(leaf));
      question.leaves.push_back(nn::getConstant(leaf)->toDoubles());
    }
    if (question.leaves.empty()) fail("its values do not tell what the pattern's weights are");
    fit = meaning::fit(question);
  }
  if (!fit.fits()) return {.why = fit.why, .nearness = 2 + static_cast<int>(fit.agreed / 2)};

  for (std::size_t axis = 0; axis < sizes.size(); ++axis)
    sizes[axis] = (fit.axes >> axis & 1) != 0 ? sizes[axis] : 1;
  Outcome outcome;
  outcome.names.emplace_back(pattern_.data, Binding{.value = input});
  for (std::size_t index = 0; const Slot slot : pattern_.unknowns) {
    const meaning::Solution& solution = fit.solutions[index++];
    outcome.names.emplace_back(
        slot, pattern_.variables[slot].kind == SlotKind::Value
                  ? operandFor(solution, region, dtypeOf(input), withoutLeadingOnes(sizes))
                  : Binding{.attribute = double{static_cast<float>(solution.number.value_or(0))}});
  }
  for (std::size_t index = 0; const Meaning::Choice& choice : pattern_.choices)
    outcome.names.emplace_back(choice.slot, Binding{.attribute = answer.chosen[index++]});
  return outcome;
}

Binding Like::operandFor(const meaning::Solution& solution, const meaning::Translation& region,
                         DType dtype, const Shape& shape) {
  TensorData data;
  if (solution.leaf) {
    const NodeRef leaf = region.leaves[*solution.leaf];
    const TensorData* given = nn::getConstant(leaf);
    if (dtypeOf(leaf) == dtype && (!given || withoutLeadingOnes(given->shape()) == given->shape()))
      return {.value = leaf};
    if (!given) fail("{} has another type than the data", nn::describe(leaf));
    data = tensorOf(dtype, withoutLeadingOnes(given->shape()), given->toDoubles());
  } else {
    const auto count = static_cast<std::size_t>(elementCount(shape));
    data =
        tensorOf(dtype, shape,
                 solution.number ? meaning::Elements(count, *solution.number) : solution.elements);
  }
  if (!std::isfinite(largestIn(data)))
    fail("a weight would not be finite in {}", nom::toString(dtype));
  for (const NodeRef known : region.uniforms) {
    if (*nn::getConstant(known) == data) return {.value = known};
  }
  if (!solved_) solved_ = std::make_unique<NNModule>();
  return {.isSolved = true, .value = Builder(*solved_).constant(std::move(data))};
}

}  // namespace nom::rules::detail
