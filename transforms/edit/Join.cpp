#include <algorithm>
#include <map>
#include <unordered_set>

#include "Dynamic.h"
#include "Part.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Opset.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;

std::vector<std::string> namesOfValues(const std::vector<NodeRef>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), nn::getName);
  return names;
}

/// For each input of `second` that is fed, the position of its output in `first`.
std::map<std::string, std::size_t> feedersOf(const NNModule& first, const NNModule& second,
                                             Connections connections) {
  const std::vector<std::string> outputs = namesOfValues(first.outputs()),
                                 inputs = namesOfValues(second.inputs());
  if (connections.empty()) {
    for (const std::string& name : outputs) {
      if (std::ranges::count(inputs, name) > 0) connections.emplace_back(name, name);
    }
    if (connections.empty() && outputs.size() == 1 && inputs.size() == 1)
      connections.emplace_back(outputs[0], inputs[0]);
    if (connections.empty())
      fail("which output feeds which input? The first model gives {}, and the second takes {}",
           join(outputs, ", "), join(inputs, ", "));
  }
  std::map<std::string, std::size_t> feeders;
  for (const auto& [output, input] : connections) {
    const auto found = std::ranges::find(outputs, output);
    if (found == outputs.end())
      fail("the first model has no output '{}'{}", output, didYouMean(output, outputs));
    if (!feeders.emplace(nn::getName(second.inputNamed(input)), found - outputs.begin()).second)
      fail("the input '{}' is fed twice", input);
  }
  return feeders;
}

void requireFit(NodeRef value, NodeRef input) {
  const Type &given = nn::getType(value), &wanted = nn::getType(input);
  const auto fixedSizesOf = [](const Type& type) {
    if (!type.hasRank()) return type;
    Dims dims = type.dims();
    std::ranges::replace_if(dims, std::not_fn(&Dim::isConstant), Dim());
    return Type(type.dtype(), dims);
  };
  if (fixedSizesOf(given).differsFrom(fixedSizesOf(wanted)))
    fail("{} is {}, but the second model's input {} is {}", nn::describe(value), toString(given),
         nn::describe(input), toString(wanted));
}

void mergeInfo(ModelInfo& info, const ModelInfo& other) {
  info.irVersion = std::max(info.irVersion, other.irVersion);
  info.dataFiles.insert(info.dataFiles.end(), other.dataFiles.begin(), other.dataFiles.end());
  for (const auto& domain : other.domains) {
    const auto known =
        std::ranges::find(info.domains, domain.first, [](const auto& each) { return each.first; });
    if (known == info.domains.end()) {
      info.domains.push_back(domain);
    } else if (!domain.first.empty() && *known != domain) {
      fail("the models have the versions {} and {} of the domain {}", known->second, domain.second,
           domain.first);
    }
  }
  for (const auto& def : other.functions) {
    const auto known = std::ranges::find(info.functions, def->name, &OpDef::name);
    if (known == info.functions.end()) {
      info.functions.push_back(def);
    } else if ((*known)->preserved != def->preserved) {
      fail("the models have two different functions {}", def->name);
    }
  }
}

/// ONNX Runtime refuses two nodes of one name.
void makeLabelsUnique(const NNModule& module) {
  std::unordered_set<std::string> taken;
  for (const NodeRef op : module.opsInOrder()) {
    NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    while (!data.getLabel().empty() && !taken.insert(data.getLabel()).second)
      data.setLabel("/second" + std::string(data.getLabel().starts_with('/') ? "" : "/") +
                    data.getLabel());
  }
}

}  // namespace

NNModule joined(const NNModule& first, const NNModule& second, const Connections& connections) {
  const std::map<std::string, std::size_t> feeders = feedersOf(first, second, connections);
  NNModule result = first.copy(), next = second.copy();
  for (NNModule* each : {&result, &next}) raiseOpset(*each, std::max(first.opset, second.opset));
  for (const NodeRef node : next.dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node) && nn::get<Tensor>(node)->getPreserved().densify)
      fail("the second model's sparse weight {} cannot be moved", nn::describe(node));
  }
  mergeInfo(result.info, next.info);
  Rewriter rw(result);
  rw.allowAnyType();
  const std::vector<NodeRef> own = result.outputs();
  std::vector<NodeRef> outputs = own;
  Cloner cloner;
  for (const NodeRef input : next.inputs()) {
    const std::string& name = nn::getName(input);
    const auto shared = std::ranges::find(result.inputs(), name, nn::getName);
    const NodeRef value = feeders.contains(name)            ? own[feeders.at(name)]
                          : shared != result.inputs().end() ? *shared
                                                            : rw.addInput(name, nn::getType(input));
    requireFit(value, input);
    if (feeders.contains(name)) std::erase(outputs, value);
    if (const TensorData* fallback = nn::get<Tensor>(input)->getDefault();
        fallback && value->getOutDegree() == 0)
      nn::get<Tensor>(value)->setData(*fallback);
    cloner.map(input, value);
  }
  rw.append([&](Builder& builder) {
    std::ranges::copy(cloner.cloneOperators(builder, next.body()), std::back_inserter(outputs));
    return Rewriter::Addition{"join"};
  });
  rw.setOutputs(outputs);
  makeLabelsUnique(result);
  inferAfresh(result);
  return result;
}

void verifyJoin(const NNModule& first, const NNModule& second, const NNModule& result,
                const Connections& connections, const Feeds& data) {
  const Feeds feeds = sampleInputs(result, {.fitSizes = data.empty()}, data);
  const auto feedsFor = [&](const NNModule& module) {
    Feeds own = feeds;
    std::erase_if(own, [&](const auto& feed) {
      return std::ranges::count(module.inputs(), feed.first, nn::getName) == 0;
    });
    return own;
  };
  const std::vector<TensorData> between = evaluate(first, feedsFor(first));
  Feeds handed = feedsFor(second);
  for (const auto& [input, index] : feedersOf(first, second, connections))
    handed[input] = between[index];
  const std::vector<TensorData> want = evaluate(second, handed), got = evaluate(result, feeds);
  const auto agree = [](const TensorData& a, const TensorData& b) {
    return relativeError(a, b) < 1e-5;
  };
  if (!std::ranges::equal(std::span(got).last(want.size()), want, agree))
    fail("verification failed: the joined model gives other results");
}

}  // namespace nom::transforms
