#include "nomnigraph/Internal/Check.h"

#include <algorithm>
#include <cmath>

#include "matching/Fire.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Interrupts.h"
#include "nomnigraph/Internal/Specimen.h"
#include "nomnigraph/Internal/Text.h"
#include "verify/Excerpt.h"
#include "verify/Nudge.h"

namespace nom::rules::detail {
namespace {

using namespace repr;
using Outcome = Verdict::Outcome;
using transforms::Tolerance;

constexpr std::size_t kFewestCases = 5;

/// Small cases come first, so the first counter-example is a small one.
SpecimenOptions optionsFor(std::size_t trial, bool isExact, const Hints& hints, Dice& dice) {
  using enum DType;
  // Rounding is told from a mistake best in double precision.
  const DType usual = isExact ? Float32 : Float64;
  const std::vector<DType> others =
      isExact ? std::vector{Float64, Float16, Int32, Int64, UInt8, Int8, Bool}
              : std::vector{Float32, Float32, Float32, Int32, Int64, Bool};
  // Each choice is always made, so that it has the same place in every case.
  const bool isUsual = dice.percent(55);
  const DType other = dice.oneOf(others);
  const std::int64_t limit = dice.between(2, 5);
  SpecimenOptions options{
      .dtype = trial < 60 || isUsual ? usual : other,
      .limit = trial < 120   ? 1
               : trial < 300 ? 2
                             : limit,
      .texture = {.scale = dice.oneOf<double>({1, 1, 1, 1, 1e-3, 10, 100, 1e3, 1e6}),
                  .hasEdges = dice.percent(30),
                  .isWild = dice.percent(60) && isExact},
      .isDynamic = dice.percent(40) && trial >= 300};
  if (trial < 10) options.texture = {};
  if (!hints.dtypes.empty() && dice.percent(80)) options.dtype = dice.oneOf(hints.dtypes);
  if (!hints.opsets.empty()) options.opset = dice.oneOf(hints.opsets);
  if (!hints.ranks.empty() && dice.percent(70)) options.rank = dice.oneOf(hints.ranks);
  // An axis just longer than a number of the statement, which may have stood for "all".
  constexpr double kLongest = 1 << 20;
  if (const double large = hints.numbers.empty() ? 0 : std::abs(dice.oneOf(hints.numbers));
      large > 6 && large <= kLongest && trial % 50 == 49) {
    options.length = static_cast<std::int64_t>(large) + 1;
    options.isDynamic = true;
  }
  if (isHalf(options.dtype) && !isExact)
    options.texture.scale = std::min(options.texture.scale, 10.0);
  return options;
}

void requireRepeatable(const NNModule& module) {
  for (const NodeRef op : module.opsInOrder()) {
    if (const std::string why = transforms::whyNotRepeatable(op); !why.empty()) throw Error(why);
  }
}

std::string shown(const TensorData& data) {
  return fmt::format("{} {}", nom::toString(data), elementsToString(data, 16));
}

Tolerance toleranceFor(const SpecimenOptions& options, bool isExact) {
  const bool isDouble = options.dtype == DType::Float64;
  const double loose = isHalf(options.dtype) ? 3e-2 : 1e-3, scale = options.texture.scale;
  return {.isExact = isExact,
          .relative = isDouble ? 3e-4 : loose,
          .floor = (isDouble ? 1e-5 : loose) * std::min(scale, 1.0),
          .magnitude = scale == 1 && options.texture.hasEdges ? 2 : scale};
}

/// Where terms cancel, moving the inputs alone does not show how much of a result is rounding.
NNModule withWeightsJittered(const NNModule& original, std::mt19937_64& random) {
  NNModule module = original.copy();
  for (const NodeRef op : module.opsInOrder()) {
    const NodeRef weights = nn::hasTrait(op, Trait::Multiplies) ? nn::getInput(op, 1) : nullptr;
    if (const TensorData* data = weights ? nn::getConstant(weights) : nullptr)
      nn::get<Tensor>(weights)->setData(transforms::jittered({{*data}}, random).front().tensor);
  }
  return module;
}

/// A counter-example, if this specimen is one. Throws if it shows nothing.
std::optional<std::string> tryCase(const Specimen& specimen, const SpecimenOptions& options,
                                   bool isExact, Change change) {
  requireRepeatable(specimen.module);
  NNModule changed = specimen.module.copy();
  const std::unique_ptr<kernels::Backend> backend = change(changed);
  requireRepeatable(changed);
  const transforms::Values given = kernels::bindFeeds(specimen.module, specimen.feeds);
  std::mt19937_64 random(1);
  const transforms::Finding finding = transforms::compare(
      given,
      [&](const transforms::Values& inputs) {
        transforms::NudgedBackend nudged;
        if (&inputs == &given) return kernels::Schedule(specimen.module, &nudged).run(inputs, {});
        return kernels::Schedule(withWeightsJittered(specimen.module, random), &nudged)
            .run(inputs, {});
      },
      [&](const transforms::Values& inputs) {
        return kernels::Schedule(changed, backend.get()).run(inputs, {});
      },
      toleranceFor(options, isExact));
  if (finding.kind == transforms::Finding::Kind::Vacuous)
    fail("no made-up values give it a finite result");
  if (!finding.isFault()) return std::nullopt;
  const std::string facts = join(specimen.facts, "\n");
  if (!finding.want) return facts + "\n" + finding.detail;
  return fmt::format("{}\nbefore: {}\nafter:  {}{}", facts, shown(finding.want), shown(finding.got),
                     finding.want.size() > 4 ? "\n" + finding.detail : "");
}

std::unique_ptr<kernels::Backend> fireOnce(const RuleDef& rule, NNModule& module) {
  Rewriter rw(module);
  Matcher matcher(rule, module);
  std::string why = "the pattern did not match what was made for it";
  const bool fired = matcher.match(nn::getProducer(module.outputs().front()).id(), [&] {
    why = "its guard did not hold";
    if (!guardHolds(matcher)) return false;
    const bool isReplaced = replaceMatch(rw, matcher);
    why = rw.lastRefusal() ? rw.lastRefusal()->what() : "its result declined";
    return isReplaced;
  });
  if (!fired) throw Error(why);
  return nullptr;
}

}  // namespace

Verdict checkChange(const RuleDef& rule, bool isExact, std::size_t wanted, Change change) {
  const Hints hints = hintsIn(rule);
  Dice dice(hashName(rule.info.name), hints.numbers);
  // Once a case fits the pattern and the guard, its neighbours are likely to.
  std::vector<Dice::Choices> cases;
  std::mt19937_64 random(0);
  std::map<std::string, std::size_t> obstacles;
  // The search goes on longest for a rule that cases are hard to find for.
  const auto isEnough = [&](std::size_t trials) {
    return cases.size() >= wanted || (cases.size() >= wanted / 10 && trials >= 4 * wanted) ||
           trials >= 30'000;
  };
  for (std::size_t trial = 0; !isEnough(trial); ++trial) {
    Overseer::checkpoint();
    const bool isNeighbour = trial >= 300 && trial % 2 == 0 && !cases.empty();
    dice.startCase(isNeighbour ? cases[random() % cases.size()] : Dice::Choices());
    try {
      const SpecimenOptions options = optionsFor(trial, isExact, hints, dice);
      if (auto example = tryCase(makeSpecimen(rule, options, dice), options, isExact, change))
        return {rule.info, Outcome::Failed, std::move(*example)};
      cases.push_back(dice.choices());
    } catch (const Error& error) {
      ++obstacles[error.what()];
    }
  }
  if (cases.size() >= std::min(kFewestCases, wanted))
    return {rule.info, Outcome::Passed, plural(cases.size(), "case")};
  const auto commonest =
      std::ranges::max_element(obstacles, {}, &decltype(obstacles)::value_type::second);
  return {rule.info, Outcome::Untested,
          fmt::format("{} could be made; most often: {}",
                      cases.empty() ? "no case" : "too few cases", commonest->first)};
}

Verdict checkRule(const RuleDef& rule, std::size_t cases) {
  return checkChange(rule, !rule.info.isApprox, cases,
                     [&](NNModule& module) { return fireOnce(rule, module); });
}

std::optional<std::string> counterExample(const RuleDef& rule, const Specimen& specimen) {
  const SpecimenOptions options{.dtype = nn::getType(specimen.module.outputs().front()).dtype()};
  return tryCase(specimen, options, !rule.info.isApprox,
                 [&](NNModule& module) { return fireOnce(rule, module); });
}

}  // namespace nom::rules::detail
