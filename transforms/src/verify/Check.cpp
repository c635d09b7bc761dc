#include "nomnigraph/Transformations/Check.h"

#include <algorithm>
#include <cmath>

#include "Specimen.h"
#include "StepChecker.h"
#include "matching/Fire.h"
#include "nomnigraph/Internal/Cpu.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Lowering.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::rules {
namespace {

using namespace repr;
using namespace detail;
using Outcome = Verdict::Outcome;
using transforms::Tolerance;

constexpr std::size_t kFewestCases = 5;

/// The search for cases goes on longest for a rule that they are hard to find for.
bool isEnough(std::size_t cases, std::size_t trials) {
  return cases >= 600 || (cases >= 20 && trials >= 2000) || trials >= 30'000;
}

/// Changes a specimen's module, and returns how to run it. Throws if there is nothing to compare.
using Change = FunctionRef<std::function<std::vector<TensorData>()>(Specimen&)>;

/// Small cases come first, so the first counter-example is a small one.
SpecimenOptions optionsFor(std::size_t trial, bool isExact, const Hints& hints, Dice& dice) {
  using enum DType;
  // Rounding is told from a mistake best in double precision.
  const DType usual = isExact ? Float32 : Float64;
  const std::vector<DType> others = isExact
                                        ? std::vector{Float64, Float16, Int32, Int64, UInt8, Bool}
                                        : std::vector{Float32, Int32, Int64, Bool};
  SpecimenOptions options{.dtype = trial < 60 || dice.percent(60) ? usual : dice.oneOf(others),
                          .limit = trial < 120   ? 1
                                   : trial < 300 ? 2
                                                 : dice.between(2, 4),
                          .isWild = isExact && trial >= 10 && dice.percent(70)};
  if (!hints.dtypes.empty() && dice.percent(80)) options.dtype = dice.oneOf(hints.dtypes);
  if (!hints.ranks.empty() && dice.percent(70)) options.rank = dice.oneOf(hints.ranks);
  if (options.dtype == Float64 && trial >= 10)
    options.scale = dice.oneOf<double>({1, 1, 1, 1e-3, 10});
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

/// A counter-example, if this specimen is one.
std::optional<std::string> tryCase(const RuleDef& rule, const SpecimenOptions& options,
                                   bool isExact, Dice& dice, Change change) {
  Specimen specimen = makeSpecimen(rule, options, dice);
  requireRepeatable(specimen.module);
  const std::vector<TensorData> want = evaluate(specimen.module, specimen.feeds);
  if (!isExact && std::ranges::any_of(want, transforms::hasNothingFinite))
    fail("no made-up values give it a finite result");
  const auto run = change(specimen);

  const std::string facts = join(specimen.facts, "\n");
  std::vector<TensorData> got;
  try {
    got = run();
  } catch (const Error& error) {
    return fmt::format("{}\nthe result cannot be computed: {}", facts, error.what());
  }
  const bool isDouble = options.dtype == DType::Float64;
  const double loose = isHalf(options.dtype) ? 3e-2 : 1e-3;
  const Tolerance tolerance{isExact, isDouble ? 3e-4 : loose,
                            (isDouble ? 1e-5 : loose) * options.scale};
  for (std::size_t index = 0; index < want.size(); ++index) {
    if (const auto difference = firstDifference(got[index], want[index], tolerance)) {
      return fmt::format("{}\nbefore: {}\nafter:  {}{}", facts, shown(want[index]),
                         shown(got[index]), want[index].size() > 4 ? "\n" + *difference : "");
    }
  }
  return std::nullopt;
}

Verdict test(const RuleDef& rule, bool isExact, Change change) {
  const Hints hints = hintsIn(rule);
  Dice dice(hashName(rule.info.name), hints.numbers);
  std::size_t cases = 0;
  std::map<std::string, std::size_t> obstacles;
  for (std::size_t trial = 0; !isEnough(cases, trial); ++trial) {
    try {
      if (auto example =
              tryCase(rule, optionsFor(trial, isExact, hints, dice), isExact, dice, change)) {
        return {rule.info, Outcome::Failed, std::move(*example)};
      }
      ++cases;
    } catch (const Error& error) {
      ++obstacles[error.what()];
    }
  }
  if (cases >= kFewestCases) return {rule.info, Outcome::Passed, plural(cases, "case")};
  const auto commonest =
      std::ranges::max_element(obstacles, {}, &decltype(obstacles)::value_type::second);
  return {rule.info, Outcome::Untested,
          fmt::format("{} could be made; most often: {}", cases == 0 ? "no case" : "too few cases",
                      commonest->first)};
}

Verdict checkRule(const RuleDef& rule) {
  return test(rule, !rule.info.isApprox, [&](Specimen& specimen) {
    Rewriter rw(specimen.module);
    Matcher matcher(rule, specimen.module.dataFlow);
    std::string why = "the pattern did not match what was made for it";
    const bool fired = matcher.match(nn::getProducer(specimen.module.outputs().front()).id(), [&] {
      why = "its guard did not hold";
      if (!guardHolds(matcher)) return false;
      const bool isReplaced = replaceMatch(rw, matcher);
      why = rw.lastRefusal() ? rw.lastRefusal()->what() : "its result declined";
      return isReplaced;
    });
    if (!fired) throw Error(why);
    requireRepeatable(specimen.module);
    return [&specimen] { return evaluate(specimen.module, specimen.feeds); };
  });
}

Verdict checkDefinition(const Definition& definition) {
  const OpDef& def = *definition.def;
  RuleDef use{.info = definition.info};
  Term call{.kind = Term::Kind::Operator, .isOpen = true, .def = &def};
  for (const OperandDef& operand : def.operands) {
    call.arguments.push_back(
        {.kind = Term::Kind::Name, .text = operand.name, .slot = use.variables.size()});
    use.variables.push_back({operand.name, SlotKind::Value});
  }
  Term all{.kind = Term::Kind::Bind, .arguments = std::vector<Term>(def.maxResults + 1)};
  all.arguments.front() = std::move(call);
  use.roots.push_back(std::move(all));

  return test(use, false, [](Specimen& specimen) {
    return [&specimen] {
      Rewriter rw(specimen.module);
      transforms::lower(rw);
      transforms::fuse(rw);
      return kernels::Schedule(specimen.module, kernels::cpuBackend().get())
          .run(specimen.feeds, {});
    };
  });
}

}  // namespace

std::vector<Verdict> check(const RuleSet& rules) {
  std::vector<Verdict> verdicts;
  for (const auto& definition : Access::definitions(rules))
    verdicts.push_back(checkDefinition(*definition));
  for (const auto& rule : Access::rules(rules)) verdicts.push_back(checkRule(*rule));
  std::ranges::move(checkGradients(rules), std::back_inserter(verdicts));
  return verdicts;
}

}  // namespace nom::rules
