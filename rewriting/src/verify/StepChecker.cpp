#include "StepChecker.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms {
namespace {

using namespace repr;
using NodeSet = std::unordered_set<NodeRef>;

constexpr const char* kGuessedSizes = "its sizes depend on an operator that cannot be run";

/// Whether the two are equal by their form alone, whatever their operators and types are.
bool isEvidentlyEqual(const Replacement& replacement) {
  const auto [from, to] = replacement;
  if (nn::getConstant(from) && nn::getConstant(to))
    return *nn::getConstant(from) == *nn::getConstant(to);
  const NodeRef old = nn::getProducer(from), twin = nn::getProducer(to);
  const bool onlyCarries =
      old && nn::hasTrait(old, Trait::KeepsElements) && nn::hasTrait(old, Trait::Structural);
  if (onlyCarries && nn::getInput(old, 0) == to) return true;
  if (!old || !twin || &nn::getDef(old) != &nn::getDef(twin) ||
      nn::hasTrait(old, Trait::Random | Trait::Unknown | Trait::Structural))
    return false;
  const auto isSame = [](const Attribute& a, const Attribute& b) {
    return a.name == b.name && hasValue(a.value) && a.value == b.value;
  };
  return nn::getInputs(old) == nn::getInputs(twin) &&
         nn::getResultIndex(from) == nn::getResultIndex(to) &&
         std::ranges::equal(nn::get<NeuralNetOperator>(old)->getAttributes(),
                            nn::get<NeuralNetOperator>(twin)->getAttributes(), isSame);
}

/// The two sides of a step, as lists of operators in order, and the values that they start from.
class Sides {
 public:
  explicit Sides(const Step& step) : created_(step.created.begin(), step.created.end()) {
    for (const auto& [from, to] : step.replacements) {
      oldValues.push_back(from);
      newValues.push_back(to);
    }
    for (const NodeRef node : step.created) {
      const NodeRef owner =
          nn::is<NeuralNetOperator>(node) ? nn::get<Instruction>(node)->getBlock()->owner() : node;
      if (!created_.contains(owner)) newOps.push_back(node);
    }
    addInputs(newOps, newValues);
    kept_.insert(inputs.begin(), inputs.end());
    for (const NodeRef value : oldValues) {
      if (nn::hasProducer(value)) visit(nn::getProducer(value), 0);
    }
    // The search may give up on an operator, and reach it by a shorter way after its user.
    for (const NodeRef op : std::exchange(oldOps, {})) appendInOrder(op);
    addInputs(oldOps, oldValues);
  }

  Nodes inputs, oldOps, newOps, oldValues, newValues;

 private:
  /// Takes the replaced operators, and those between them and what the new side reads.
  bool visit(NodeRef op, int depth) {
    constexpr int kDeepest = 24;
    constexpr std::size_t kMostVisited = 200;
    if (taken_.contains(op)) return true;
    if (depth > 0 &&
        (depth > kDeepest || visited_.size() > kMostVisited || !visited_.insert(op).second))
      return false;
    bool isBetween = depth == 0;
    for (const NodeRef value : valuesReadBy(op)) {
      if (kept_.contains(value) ||
          (!kept_.empty() && nn::hasProducer(value) && visit(nn::getProducer(value), depth + 1)))
        isBetween = true;
    }
    if (isBetween && taken_.insert(op).second) oldOps.push_back(op);
    return isBetween;
  }

  void appendInOrder(NodeRef op) {
    if (taken_.erase(op) == 0) return;
    for (const NodeRef value : valuesReadBy(op)) appendInOrder(nn::getProducer(value));
    oldOps.push_back(op);
  }

  void addInputs(const Nodes& ops, Nodes reads) {
    const NodeSet own(ops.begin(), ops.end());
    for (const NodeRef op : ops) std::ranges::copy(valuesReadBy(op), std::back_inserter(reads));
    for (const NodeRef value : reads) {
      if (nn::getDefiningBlock(value) && !own.contains(nn::getProducer(value)) &&
          listed_.insert(value).second)
        inputs.push_back(value);
    }
  }

  NodeSet created_, kept_, visited_, taken_, listed_;
};

std::string adviceFor(const std::string& obstacle) {
  if (obstacle == kGuessedSizes)
    return "; declare the shape of its result in the model, or give it an `op` statement";
  if (obstacle.starts_with("the operator") && obstacle.find("::") != std::string::npos)
    return "; an `op` statement would give it a meaning";
  const bool isOwn = obstacle.ends_with("cannot be run") || obstacle.ends_with("random numbers");
  return isOwn ? "" : "; give inputs that reach it with --data";
}

}  // namespace

std::string placeOf(const Step& step) {
  const NodeRef op = step.derivation             ? nn::getProducer(step.derivation->results.front())
                     : step.replacements.empty() ? step.erased
                                                 : nn::getProducer(step.replacements.front().from);
  return op ? " at " + nn::describe(op) : "";
}

StepChecker::StepChecker(Ledger& ledger, const Pipeline& pipeline)
    : ledger_(ledger), isExact_(pipeline.isExact) {
  for (const rules::StatementInfo& rule : pipeline.rules.rules()) {
    if (!rule.isApprox) plainRules_.insert(rule.name);
  }
}

void StepChecker::note(const Step& step) {
  Case& each = cases_.emplace_back(Case{std::string(step.name), placeOf(step), ++steps_});
  if (!step.change.empty() && !step.created.empty()) ledger_.addInput(step.created[0], step.like);
  if (step.derivation && !step.derivation->gradients.empty()) {
    each.obstacle = each.slopes.emplace(step, ledger_.rules()).obstacle();
    if (each.obstacle.empty()) probed_[ledger_.addProbe(each.slopes->inputs())] = cases_.size() - 1;
    return;
  }
  // A step that replaces nothing changes no value: it erases only what nothing uses.
  each.isVerified = std::ranges::all_of(step.replacements, isEvidentlyEqual);
  if (each.isVerified) return;

  const Sides sides(step);
  each.before.emplace(sides.inputs, sides.oldOps, sides.oldValues, ledger_.rules());
  each.after.emplace(sides.inputs, sides.newOps, sides.newValues, ledger_.rules());
  each.obstacle =
      each.before->obstacle().empty() ? each.after->obstacle() : each.before->obstacle();
  each.isEmpty = std::ranges::all_of(sides.oldValues, [](NodeRef value) {
    return nn::getType(value).hasRank() &&
           std::ranges::count(nn::getType(value).dims(), Dim(0)) > 0;
  });
  each.isAboutSizes = nn::getType(sides.oldValues.front()).elements() != nullptr;
  if (each.obstacle.empty() && !sides.inputs.empty()) {
    probed_[ledger_.addProbe(sides.inputs)] = cases_.size() - 1;
    if (!each.isAboutSizes) {
      noteConstants(*each.before);
      noteConstants(*each.after);
    }
  } else {
    // Without inputs it is tested now, so that the weights which it replaces can go.
    Effort effort{.isBounded = false};
    each.isEmpty = true;
    if (each.obstacle.empty()) test(each, {}, {}, effort);
    each.before.reset();
    each.after.reset();
  }
  for (const auto& [from, to] : step.replacements) {
    if (nn::hasProducer(to) && nn::getDefiningBlock(from)) ledger_.alias(from, to);
  }
}

void StepChecker::noteConstants(const Excerpt& excerpt) {
  constexpr std::size_t kMost = 64;
  for (const TensorData& data : excerpt.constants()) {
    if (data.size() == 1 && isComputable(data.dtype()) && constants_.size() < kMost &&
        std::abs(data.doubleAt(0)) < 1e15)
      constants_.insert(data.doubleAt(0));
  }
}

void StepChecker::test(const Ledger::Reading& reading, const Trial& trial, Effort& effort) {
  test(cases_[probed_.at(reading.probe)], reading, trial, effort);
}

void StepChecker::test(Case& each, const Ledger::Reading& reading, const Trial& trial,
                       Effort& effort) {
  const auto noteObstacle = [&](const std::string& why) {
    if (each.obstacle.empty()) each.obstacle = why;
  };
  if (!reading.failure.empty())
    return noteObstacle("the model fails before it: " + reading.failure);
  if (each.slopes) {
    if (trial.magnitude != 1) return;
    const Finding finding = each.slopes->test(reading.values, trial.seed, effort);
    if (finding.kind == Finding::Kind::Vacuous) return noteObstacle(finding.detail);
    if (finding.isFault() && each.fault.empty())
      each.fault = fmt::format("{} (inputs: {})", finding.detail, trial.description);
    each.isVerified = true;
    return;
  }
  const auto compareWith = [&](const Tolerance& tolerance) {
    return compare(
        reading.values, [&](const Values& inputs) { return each.before->run(inputs, effort); },
        [&](const Values& inputs) { return each.after->run(inputs, effort); }, tolerance);
  };
  const bool isPlain = plainRules_.contains(each.name);
  Tolerance tolerance{isExact_, isPlain, isPlain};
  tolerance.magnitude = trial.magnitude;
  Finding finding;
  try {
    finding = compareWith(tolerance);
    // An approx rewrite may mend an overflow, but an infinity that it was given has to come
    // through.
    if ((finding.losesInfinity || finding.kind == Finding::Kind::Vacuous) && trial.magnitude == 1 &&
        (!finding.losesInfinity ||
         std::ranges::any_of(reading.values, hasInfinity, &kernels::RunValue::tensor) ||
         std::ranges::any_of(each.before->constants(), hasInfinity))) {
      tolerance.keepsInfinities = true;
      finding = compareWith(tolerance);
    }
  } catch (const Error& error) {
    return noteObstacle(reading.isGuessed
                            ? kGuessedSizes
                            : fmt::format("what it replaces fails: {}", error.what()));
  }
  losesInfinity_ = losesInfinity_ || (finding.losesInfinity && trial.magnitude == 1);
  if (finding.isFault() && reading.isGuessed &&
      (each.isAboutSizes || finding.kind == Finding::Kind::Misfits))
    return noteObstacle(kGuessedSizes);
  if (finding.isFault() && each.fault.empty()) {
    each.fault = trial.description.empty()
                     ? finding.detail
                     : fmt::format("{} (inputs: {})", finding.detail, trial.description);
  }
  if (finding.kind == Finding::Kind::Vacuous && !each.isEmpty) return noteObstacle(finding.detail);
  each.isVerified = true;
}

void StepChecker::blame() const {
  const auto first = std::ranges::find_if_not(cases_, &std::string::empty, &Case::fault);
  if (first == cases_.end()) return;
  throw rules::RulesAtFault(
      fmt::format("'{}' {}{}, in rewrite {} of {}: {}", first->name,
                  first->slopes ? "gives a wrong gradient" : "changes the model's results",
                  first->place, first->number, steps_, first->fault),
      {first->name});
}

std::size_t StepChecker::verifiedSteps() const {
  return static_cast<std::size_t>(std::ranges::count(cases_, true, &Case::isVerified));
}

std::vector<std::string> StepChecker::unverified() const {
  std::map<std::string, std::pair<std::size_t, const Case*>> byRule;
  for (const Case& each : cases_) {
    if (!each.isVerified) ++byRule.try_emplace(each.name, 0, &each).first->second.first;
  }
  std::vector<std::string> lines;
  for (const auto& [name, entry] : byRule) {
    const auto& [count, first] = entry;
    lines.push_back(fmt::format("{} by '{}'{}{}: {}{}", plural(count, "rewrite"), name,
                                count > 1 && !first->place.empty() ? ", the first" : "",
                                first->place, first->obstacle, adviceFor(first->obstacle)));
  }
  return lines;
}

}  // namespace nom::transforms
