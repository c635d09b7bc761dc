#include "nomnigraph/Transformations/Samples.h"

#include <algorithm>
#include <random>
#include <unordered_set>

#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// The values that an integer input may take: [least, end).
struct Range {
  std::int64_t least = 0, end = 2;
};

/// Follows an input through the operators that only move or convert it, to where it is an index.
Range validRange(NodeRef input) {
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
                         (!op.getDef().has(Trait::Pointwise) || op.getName() == "Cast");
      divides = divides || (!isFirst && (op.getName() == "Div" || op.getName() == "Mod"));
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
  if (end) return {0, std::max<std::int64_t>(*end, 1)};
  return divides ? Range{1, 4} : Range();
}

TensorData randomTensor(NodeRef input, Shape shape, std::mt19937_64& random) {
  TensorData data = TensorData::allocate(nn::getType(input).dtype(), std::move(shape));
  dispatch(data.dtype(), [&]<typename T>() {
    if constexpr (std::is_integral_v<T>) {
      const Range range = validRange(input);
      const auto most = static_cast<std::int64_t>(std::min<std::uint64_t>(
          std::numeric_limits<T>::max(), static_cast<std::uint64_t>(range.end - 1)));
      std::uniform_int_distribution<std::int64_t> draw(range.least, most);
      for (T& value : data.mutableValues<T>()) value = static_cast<T>(draw(random));
    } else {
      std::normal_distribution<double> draw;
      for (T& value : data.mutableValues<T>()) value = static_cast<T>(draw(random));
    }
  });
  return data;
}

}  // namespace

Feeds sampleInputs(const NNModule& module, const SampleOptions& options, Feeds given) {
  std::map<std::string, std::int64_t> sizes;
  for (const NodeRef input : module.inputs()) {
    const auto found = given.find(nn::getName(input));
    const Type& type = nn::getType(input);
    if (found == given.end() || !type.hasRank() || type.rank() != found->second.rank()) continue;
    for (std::size_t axis = 0; axis < type.rank(); ++axis) {
      if (const auto name = type.dims()[axis].name())
        sizes.emplace(*name, found->second.shape()[axis]);
    }
  }
  std::mt19937_64 random(options.seed);
  for (const NodeRef input : module.inputs()) {
    if (given.contains(nn::getName(input)) || nn::get<Tensor>(input)->getDefault()) continue;
    const Type& type = nn::getType(input);
    if (!type.hasRank() || !isComputable(type.dtype())) {
      fail("cannot make up the input '{}', which is {}; give it as a file", nn::getName(input),
           toString(type));
    }
    Shape shape;
    for (const Dim& dim : type.dims()) {
      // Unnamed sizes often have to agree, so they are all the same.
      const std::optional<std::string> name = dim.name();
      const std::int64_t next = options.size + (options.varySizes ? std::ssize(sizes) : 0);
      shape.push_back(name ? sizes.emplace(*name, next).first->second
                           : dim.constant().value_or(options.size));
    }
    given.emplace(nn::getName(input), randomTensor(input, std::move(shape), random));
  }
  return given;
}

}  // namespace nom::transforms
