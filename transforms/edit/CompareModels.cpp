#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "Part.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Edit.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;

/// Each output of `b` that has a partner in `a`, with that.
std::vector<std::pair<NodeRef, NodeRef>> pairedOutputs(const NNModule& a, const NNModule& b) {
  const std::vector<NodeRef> left = a.outputs(), right = b.outputs();
  std::vector<std::pair<NodeRef, NodeRef>> pairs;
  for (std::size_t index = 0; index < left.size(); ++index) {
    const auto named = std::ranges::find(right, nn::getName(left[index]), nn::getName);
    const bool isFree = index < right.size() &&
                        std::ranges::count(left, nn::getName(right[index]), nn::getName) == 0;
    if (named == right.end() && !isFree)
      fail("the second model has nothing for the output {}", nn::describe(left[index]));
    pairs.emplace_back(left[index], named != right.end() ? *named : right[index]);
  }
  return pairs;
}

/// The values that an operator reads, inside its blocks too.
std::vector<NodeRef> readsOf(NodeRef value) {
  return nn::hasProducer(value)
             ? Part({nn::getProducer(value)}, [](NodeRef /*value*/) { return true; }).inputs
             : std::vector<NodeRef>();
}

/// Goes back from the outputs that differ, along values that differ. A name that means something
/// else in the other model then misleads only if it lies right before the fault.
class Origins {
 public:
  explicit Origins(const std::unordered_map<NodeRef, bool>& differs) : differs_(differs) {}

  std::unordered_set<NodeRef> behind(std::vector<NodeRef> open) const {
    std::unordered_set<NodeRef> seen, origins;
    while (!open.empty()) {
      const NodeRef value = open.back();
      open.pop_back();
      if (!seen.insert(value).second) continue;
      const std::vector<NodeRef> earlier = differingOperands(value);
      if (earlier.empty()) origins.insert(value);
      open.insert(open.end(), earlier.begin(), earlier.end());
    }
    return origins;
  }

 private:
  /// It looks through the values that only this model has.
  std::vector<NodeRef> differingOperands(NodeRef value) const {
    std::vector<NodeRef> found, open = readsOf(value);
    std::unordered_set<NodeRef> seen;
    while (!open.empty()) {
      const NodeRef next = open.back();
      open.pop_back();
      if (!seen.insert(next).second) continue;
      const auto known = differs_.find(next);
      if (known == differs_.end()) std::ranges::copy(readsOf(next), std::back_inserter(open));
      if (known != differs_.end() && known->second) found.push_back(next);
    }
    return found;
  }

  const std::unordered_map<NodeRef, bool>& differs_;
};

std::string placeOfDifference(NodeRef was, NodeRef now, double tolerance) {
  if (!nn::hasProducer(now)) return "an input";
  const NodeRef op = nn::getProducer(now), old = nn::getProducer(was);
  std::string place = nn::describe(op);
  if (!old || nn::getName(old) != nn::getName(op))
    return place + ", where the first model has " + (old ? nn::getName(old) : "an input");
  for (std::size_t index = 0; index < std::min(op->getInDegree(), old->getInDegree()); ++index) {
    const TensorData *a = nn::getConstant(nn::getInput(old, index)),
                     *b = nn::getConstant(nn::getInput(op, index));
    if (a && b && relativeError(*b, *a) > tolerance)
      place += fmt::format("; its constant {} differs", nn::describe(nn::getInput(op, index)));
  }
  return place;
}

}  // namespace

Comparison compareModels(const NNModule& a, const NNModule& b, const Feeds& data,
                         double tolerance) {
  const Feeds feeds = sampleInputs(a, {.fitSizes = data.empty()}, data);
  Feeds second = feeds;
  std::erase_if(second, [&](const auto& feed) {
    return std::ranges::count(b.inputs(), feed.first, nn::getName) == 0;
  });
  const auto valuesIn = [](const char* which, const NNModule& module, const Feeds& given,
                           const std::vector<NodeRef>& values) {
    try {
      return evaluateAt(module, given, values);
    } catch (const Error& error) {
      fail("the {} model does not run: {}", which, error.what());
    }
  };
  const auto measure = [&](const std::vector<std::pair<NodeRef, NodeRef>>& pairs) {
    std::vector<NodeRef> left, right;
    for (const auto& [was, now] : pairs) {
      left.push_back(was);
      right.push_back(now);
    }
    const std::vector<TensorData> want = valuesIn("first", a, feeds, left),
                                  got = valuesIn("second", b, second, right);
    std::vector<Comparison::Value> values;
    for (std::size_t index = 0; index < pairs.size(); ++index) {
      const double error = relativeError(got[index], want[index]);
      values.push_back({nn::getName(right[index]), error,
                        !(error <= (isFloating(want[index].dtype()) ? tolerance : 0))});
    }
    return values;
  };
  const auto outputs = pairedOutputs(a, b);
  Comparison comparison{measure(outputs)};
  if (std::ranges::none_of(comparison.outputs, &Comparison::Value::differs)) return comparison;

  std::map<std::string, NodeRef> named;
  for (const NodeRef value : valuesOfBody(a)) named.emplace(nn::getName(value), value);
  named.erase("");
  std::vector<std::pair<NodeRef, NodeRef>> pairs;
  for (const NodeRef value : valuesOfBody(b)) {
    const auto partner = named.find(nn::getName(value));
    if (partner != named.end() && !isSequence(value) && !isSequence(partner->second))
      pairs.emplace_back(partner->second, value);
  }
  pairs.insert(pairs.end(), outputs.begin(), outputs.end());
  const std::vector<Comparison::Value> values = measure(pairs);
  std::unordered_map<NodeRef, bool> differs;
  std::vector<NodeRef> wrongOutputs;
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    differs[pairs[index].second] = values[index].differs;
    if (values[index].differs && index + outputs.size() >= pairs.size())
      wrongOutputs.push_back(pairs[index].second);
  }
  const std::unordered_set<NodeRef> origins = Origins(differs).behind(wrongOutputs);
  for (std::size_t index = 0; index < pairs.size() && !comparison.first; ++index) {
    if (!origins.contains(pairs[index].second)) continue;
    comparison.first = values[index];
    comparison.place = placeOfDifference(pairs[index].first, pairs[index].second, tolerance);
  }
  return comparison;
}

}  // namespace nom::transforms
