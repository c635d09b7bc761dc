#include "nomnigraph/Transformations/Samples.h"

#include <algorithm>
#include <unordered_set>

#include "Sizes.h"
#include "nomnigraph/Internal/Dice.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// What an integer input is used as.
struct Use {
  /// The size of the smallest table that it indexes.
  std::optional<std::int64_t> end;
  bool divides = false;
};

/// Follows an input through the operators that only move or convert it, to where it is an index.
Use useOf(NodeRef input) {
  std::optional<std::int64_t> end;
  bool divides = false;
  std::vector<NodeRef> pending{input};
  std::unordered_set<NodeRef> seen;
  while (!pending.empty()) {
    const NodeRef value = pending.back();
    pending.pop_back();
    for (const NodeRef user : nn::getConsumers(value)) {
      const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(user);
      const bool isFirst = nn::getInput(user, 0) == value;
      const bool moves = op.getDef().has(Trait::Exact) &&
                         (!op.getDef().has(Trait::Pointwise) || op.getDef().has(Trait::Converts));
      divides = divides || (!isFirst && op.getDef().has(Trait::Divides));
      if (isFirst && moves && seen.insert(user).second)
        std::ranges::copy(nn::getOutputs(user), std::back_inserter(pending));
      if (isFirst || op.getDef().findOperand("indices") != 1 || !op.hasAttribute("axis")) continue;
      const Type& table = nn::getType(nn::getInput(user, 0));
      const std::int64_t axis = op.getInt("axis"),
                         rank = table.hasRank() ? std::ssize(table.dims()) : 0;
      const bool isKnown = axis >= -rank && axis < rank;
      const std::int64_t size =
          isKnown
              ? table.dims()[static_cast<std::size_t>((axis + rank) % rank)].constant().value_or(1)
              : 1;
      end = std::min(end.value_or(size), size);
    }
  }
  return {end, divides};
}

TensorData randomTensor(NodeRef input, const Shape& shape, const Spread& spread,
                        rules::detail::Dice& dice) {
  const DType dtype = nn::getType(input).dtype();
  const Use use = isIntegral(dtype) ? useOf(input) : Use();
  // Squares of more than this would overflow in 16 bits.
  const double magnitude =
      dtype == DType::Float16 ? std::min(spread.magnitude, 30.0) : spread.magnitude;
  const auto draw = [&]() -> double {
    if (use.end)
      return static_cast<double>(dice.between(0, std::max<std::int64_t>(*use.end, 1) - 1));
    if (isNarrow(dtype)) return 3 * dice.normal();
    if (dtype == DType::Bool) return static_cast<double>(dice.between(0, 1));
    if (!spread.edges.empty() && dice.percent(80)) return dice.near(dice.oneOf(spread.edges));
    if (isFloating(dtype)) return magnitude * dice.normal();
    const std::int64_t reach =
        std::min<std::int64_t>(spread.reach, sizeOf(dtype) == 1 ? 255 : INT64_MAX);
    const std::int64_t value =
        dice.between(isUnsigned(dtype) ? 0 : -reach, std::max<std::int64_t>(reach, 1));
    return static_cast<double>(use.divides && value == 0 ? dice.between(1, 3) : value);
  };
  std::vector<double> values(static_cast<std::size_t>(elementCount(shape)));
  std::ranges::generate(values, draw);
  return rules::detail::tensorOf(dtype, shape, values);
}

bool isNeeded(NodeRef input, const Feeds& given) {
  return !given.contains(nn::getName(input)) && !nn::get<Tensor>(input)->getDefault();
}

}  // namespace

Feeds makeInputs(const NNModule& module, const Shapes& shapes, const Spread& spread,
                 std::uint64_t seed, Feeds given) {
  rules::detail::Dice dice(seed);
  for (std::size_t index = 0; const NodeRef input : module.inputs()) {
    const Shape& shape = shapes[index++];
    const Type& type = nn::getType(input);
    if (isNeeded(input, given) && type.hasRank() && holdsNumbers(type.dtype()))
      given.emplace(nn::getName(input), randomTensor(input, shape, spread, dice));
  }
  return given;
}

Feeds sampleInputs(const NNModule& module, const SampleOptions& options, Feeds given) {
  Shapes shapes = firstShapes(module, options, given);
  if (options.fitSizes) shapes = solveShapes(module, Ledger(module, {}), std::move(shapes), given);
  given = makeInputs(module, shapes, {}, options.seed, std::move(given));
  for (const NodeRef input : module.inputs()) {
    if (!isNeeded(input, given)) continue;
    fail("cannot make up the input '{}', which is {}; give it as a file", nn::getName(input),
         toString(nn::getType(input)));
  }
  return given;
}

}  // namespace nom::transforms
