#include "StepChecker.h"

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "nomnigraph/Graph/detail/Order.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Rules.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;
using Nodes = std::unordered_set<NodeRef>;

/// How many operators before a step are run with it at first, and then to confirm a difference.
constexpr std::size_t kNear = 24, kFar = 5000;

bool canRunAlone(NodeRef op) {
  return nn::getDef(op).blocks.empty() && whyNotRepeatable(op).empty();
}

/// The operators that `values` depend on, the nearest first. `enters` says which to take.
std::vector<NodeRef> operatorsBefore(const std::vector<NodeRef>& values,
                                     FunctionRef<bool(NodeRef, std::size_t)> enters) {
  std::vector<NodeRef> ops;
  Nodes seen;
  for (std::deque pending(values.begin(), values.end()); !pending.empty(); pending.pop_front()) {
    const NodeRef op = nn::getProducer(pending.front());
    if (!op || seen.contains(op) || !enters(pending.front(), ops.size())) continue;
    seen.insert(op);
    ops.push_back(op);
    std::ranges::copy(nn::getInputs(op), std::back_inserter(pending));
  }
  return ops;
}

/// The old and new values of a step, with what computes them, as a module of its own. Its outputs
/// come in pairs: old, new.
class Excerpt {
 public:
  Excerpt(const Step& step, std::size_t budget) : module_(kNewestOpset) {
    std::vector<NodeRef> values;
    for (const auto& [from, to] : step.replacements) values.insert(values.end(), {from, to});
    // Sizes cannot be made up, so the arithmetic on them is followed to its start.
    const std::vector<NodeRef> ops = operatorsBefore(values, [&](NodeRef value, std::size_t taken) {
      const bool isNeeded = nn::getType(value).elements() || !nn::getType(value).hasRank() ||
                            std::ranges::count(step.created, value) > 0;
      return taken < (isNeeded ? kFar : budget + step.created.size()) &&
             canRunAlone(nn::getProducer(value));
    });
    for (std::uint32_t index = 0; const NodeRef op : ops) indices_[op] = index++;
    const auto order = algorithm::detail::dependenciesFirst(
        ops.size(), [&](std::uint32_t index, std::vector<std::uint32_t>& needed) {
          for (const NodeRef operand : nn::getInputs(ops[index])) {
            if (const auto found = indices_.find(nn::getProducer(operand)); found != indices_.end())
              needed.push_back(found->second);
          }
        });
    Builder builder(module_);
    for (const std::uint32_t index : order.vertices) {
      for (const NodeRef operand : nn::getInputs(ops[index])) provide(builder, operand);
      cloner_.cloneOperator(builder, ops[index]);
    }
    for (const NodeRef value : values) {
      provide(builder, value);
      builder.output(cloner_.valueFor(builder, value));
    }
  }

  /// The first difference between an old value and a new one. Throws if that cannot be told.
  std::optional<std::string> difference(const Tolerance& tolerance) const {
    std::optional<Error> failure;
    bool isCompared = false;
    for (const std::int64_t size : {2, 5}) {
      try {
        const std::vector<TensorData> results = evaluate(
            module_, sampleInputs(module_, {size, false, static_cast<std::uint64_t>(size)}));
        for (std::size_t index = 0; index < results.size(); index += 2) {
          if (!tolerance.isExact && hasNothingFinite(results[index]))
            fail("made-up values give it no finite result");
          if (hasTiedSizes_ && results[index].shape() != results[index + 1].shape())
            fail("its sizes depend on an operator that cannot be run");
          if (auto found = firstDifference(results[index + 1], results[index], tolerance))
            return found;
        }
        isCompared = true;
      } catch (const Error& error) {
        failure = error;
      }
    }
    if (!isCompared) throw Error(*failure);
    return std::nullopt;
  }

 private:
  /// A value that the excerpt does not compute becomes one of its inputs.
  void provide(Builder& builder, NodeRef value) {
    if (nn::getConstant(value) || nn::isAbsent(value) || indices_.contains(nn::getProducer(value)))
      return;
    if (!cuts_.insert(value).second) return;
    const Type& type = nn::getType(value);
    const auto isFree = [](const Dim& dim) { return dim.isConstant() || dim.name(); };
    hasTiedSizes_ = hasTiedSizes_ || (type.hasRank() && !std::ranges::all_of(type.dims(), isFree));
    cloner_.map(value,
                builder.input(fmt::format("{} #{}", nn::getName(value), cuts_.size()), type));
  }

  NNModule module_;
  Cloner cloner_;
  std::unordered_map<NodeRef, std::uint32_t> indices_;
  Nodes cuts_;
  bool hasTiedSizes_ = false;
};

/// An operator that the step makes or matches, and that cannot be run; or null.
NodeRef obstacleIn(const Step& step) {
  Nodes kept;
  std::vector<NodeRef> old;
  for (const auto& [from, to] : step.replacements) {
    old.push_back(from);
    kept.insert(to);
  }
  for (const NodeRef node : step.created) {
    if (!nn::is<NeuralNetOperator>(node)) continue;
    if (!canRunAlone(node)) return node;
    for (const NodeRef operand : nn::getInputs(node)) kept.insert(operand);
  }
  const auto isBeforeKept = [&](NodeRef value, std::size_t taken) {
    return taken < 4 * kNear && !kept.contains(value);
  };
  const auto readsKept = [&](NodeRef op) {
    return std::ranges::any_of(nn::getInputs(op), [&](NodeRef operand) {
      return kept.contains(operand) && !nn::getConstant(operand);
    });
  };
  // It matters if it is replaced, or stands between what is replaced and what the new values read.
  for (const NodeRef op : operatorsBefore(old, isBeforeKept)) {
    if (canRunAlone(op)) continue;
    const bool isReplaced = std::ranges::count(old, op, nn::getProducer) > 0;
    if (isReplaced || readsKept(op) ||
        std::ranges::any_of(operatorsBefore(nn::getInputs(op), isBeforeKept), readsKept))
      return op;
  }
  return nullptr;
}

}  // namespace

std::string whyNotRepeatable(NodeRef op) {
  const std::string why = whyNotRunnable(op);
  if (!why.empty()) return why + " cannot be run";
  // A Dropout draws only if it is told to train.
  const std::optional<std::size_t> mode = nn::getDef(op).findOperand("training_mode");
  const NodeRef trains = mode ? nn::getInput(op, *mode) : nullptr;
  const TensorData* known = trains ? nn::getConstant(trains) : nullptr;
  const bool isIdle = mode && (!trains || nn::isAbsent(trains) ||
                               (known && known->size() == 1 && known->intAt(0) == 0));
  return nn::hasTrait(op, Trait::Random) && !isIdle ? nn::getName(op) + " draws random numbers"
                                                    : "";
}

std::string placeOf(const Step& step) {
  const NodeRef op =
      step.replacements.empty() ? step.erased : nn::getProducer(step.replacements.front().from);
  return op ? " at " + nn::describe(op) : "";
}

void StepChecker::before(const Step& step) {
  const auto isInBlock = [](const Replacement& each) {
    const Block* block = nn::getDefiningBlock(each.from);
    return block && block->owner();
  };
  if (onlyInBlocks_ && std::ranges::none_of(step.replacements, isInBlock)) return;
  std::optional<std::string> difference;
  try {
    if (const NodeRef op = obstacleIn(step))
      fail("{}", nn::getDef(op).blocks.empty() ? whyNotRepeatable(op) : "it involves a block");
    // A short excerpt may cut a tie between two values that the step relies on.
    if (!step.replacements.empty() && Excerpt(step, kNear).difference(tolerance_))
      difference = Excerpt(step, kFar).difference(tolerance_);
  } catch (const Error& error) {
    ++unverified_[{std::string(step.name), error.what()}];
    return;
  }
  if (difference) {
    throw rules::RulesAtFault(fmt::format("'{}' changes the result{}: on made-up values {}",
                                          step.name, placeOf(step), *difference),
                              {std::string(step.name)});
  }
  ++verified_;
}

std::vector<std::string> StepChecker::unverified() const {
  std::vector<std::string> lines;
  lines.reserve(unverified_.size());
  for (const auto& [key, count] : unverified_)
    lines.push_back(fmt::format("{} by '{}': {}", plural(count, "rewrite"), key.first, key.second));
  return lines;
}

}  // namespace nom::transforms
