#include "Picking.h"

#include <fnmatch.h>

#include <algorithm>
#include <unordered_map>

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::autodiff {
namespace {

using namespace repr;

/// A script's tensor without a type counts as one.
bool isFloatTensor(NodeRef value) {
  if (dtypeOf(value) == DType::Unknown) return script::spelledType(value) == "Tensor";
  return !isSequence(value) && isFloating(dtypeOf(value));
}

/// The values that `names` pick among `all`, in the order of the names.
Nodes pick(const std::vector<std::string>& names, const Nodes& all, std::string_view what) {
  std::unordered_map<std::string_view, NodeRef> byName;
  for (const NodeRef value : all) byName.emplace(nn::getName(value), value);
  Nodes picked;
  std::unordered_set<NodeRef> seen;
  for (const std::string& name : names) {
    if (const auto found = byName.find(name); found != byName.end()) {
      if (!isFloatTensor(found->second)) {
        fail("the {} '{}' is {}, and only a floating-point tensor has a gradient", what, name,
             toString(nn::getType(found->second)));
      }
      seen.insert(picked.emplace_back(found->second));
      continue;
    }
    bool matches = false;
    std::vector<std::string> known;
    for (const NodeRef value : all) {
      if (!isFloatTensor(value)) continue;
      known.push_back(nn::getName(value));
      if (fnmatch(name.c_str(), known.back().c_str(), 0) != 0) continue;
      matches = true;
      if (seen.insert(value).second) picked.push_back(value);
    }
    if (!matches)
      fail("the model has no floating-point {} '{}'{}", what, name, didYouMean(name, known));
  }
  return picked;
}

/// Not a scalar, nor a setting such as a Resize's scales, nor a running statistic.
bool isWeight(NodeRef value) {
  const Tensor& tensor = *nn::get<Tensor>(value);
  if (!(tensor.getConstant() || tensor.getDefault()) || !isFloatTensor(value) ||
      (tensor.getType().hasRank() && tensor.getType().rank() == 0))
    return false;
  return std::ranges::any_of(nn::getConsumers(value), [&](NodeRef user) {
    const Nodes operands = nn::getInputs(user);
    const auto index = std::ranges::find(operands, value) - operands.begin();
    return nn::getDef(user).operandAt(static_cast<std::size_t>(index))->isTrained;
  });
}

}  // namespace

Nodes pickWanted(const NNModule& module, const GradOptions& options,
                 const std::unordered_set<std::string>& frozen) {
  Nodes all = module.inputs();
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node) && nn::getConstant(node) && !nn::getName(node).empty())
      all.push_back(node);
  }
  Nodes wanted = pick(options.wrt, all, "input or weight");
  if (options.wrtWeights) {
    const std::unordered_set<NodeRef> named(wanted.begin(), wanted.end());
    if (std::ranges::none_of(all, isWeight)) fail("the model has no weights");
    std::ranges::copy_if(all, std::back_inserter(wanted),
                         [&](NodeRef value) { return isWeight(value) && !named.contains(value); });
  } else if (options.wrt.empty()) {
    std::ranges::copy_if(module.inputs(), std::back_inserter(wanted), [&](NodeRef input) {
      return isFloatTensor(input) && !frozen.contains(nn::getName(input));
    });
  }
  if (wanted.empty())
    fail(
        "the model has no floating-point input; name weights with --wrt, or take all with "
        "--weights");
  return wanted;
}

std::vector<std::size_t> pickSeeded(const NNModule& module, const GradOptions& options) {
  const Nodes outputs = module.outputs(), named = pick(options.of, outputs, "output");
  const std::unordered_set<NodeRef> chosen(named.begin(), named.end());
  std::vector<std::size_t> seeded;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (options.of.empty() ? isFloatTensor(outputs[index]) : chosen.contains(outputs[index]))
      seeded.push_back(index);
  }
  if (seeded.empty()) fail("the model has no floating-point output, so there is no gradient");
  return seeded;
}

std::unordered_set<std::string> frozenInputs(const NNModule& module) {
  std::unordered_set<std::string> frozen;
  for (const NodeRef input : script::isScript(module) ? module.inputs() : Nodes()) {
    if (script::spelledType(input).find("requires_grad=0") != std::string::npos)
      frozen.insert(nn::getName(input));
  }
  // A trace marks every input so, unless it was made for training.
  if (frozen.size() == module.inputs().size()) frozen.clear();
  return frozen;
}

}  // namespace nom::autodiff
