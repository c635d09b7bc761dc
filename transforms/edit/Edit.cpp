#include "nomnigraph/Transformations/Edit.h"

#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "Dynamic.h"
#include "Part.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Passes.h"
#include "nomnigraph/Transformations/Samples.h"

namespace nom::transforms {
namespace {

using namespace repr;

class ValuesByName {
 public:
  explicit ValuesByName(const NNModule& module) : module_(module), inOrder_(valuesOfBody(module)) {
    for (const NodeRef value : inOrder_) all_.emplace(nn::getName(value), value);
    for (const NodeRef node : module.dataFlow.getMutableNodes()) {
      if (nn::is<Tensor>(node) && !nn::isAbsent(node)) all_.emplace(nn::getName(node), node);
    }
    all_.erase("");
  }

  bool has(const std::string& name) const { return all_.contains(name); }

  NodeRef anywhere(const std::string& name) const {
    if (has(name)) return all_.at(name);
    for (const NodeRef op : module_.opsInOrder()) {
      if (!name.empty() && nn::get<NeuralNetOperator>(op)->getLabel() == name && nn::getOutput(op))
        fail("'{}' is an operator; its result is '{}'", name, nn::getName(nn::getOutput(op)));
    }
    std::vector<std::string> names;
    names.reserve(all_.size());
    for (const auto& entry : all_) names.push_back(entry.first);
    fail("the model has no value '{}'{}", name, didYouMean(name, names));
  }

  NodeRef inBody(const std::string& name) const {
    const NodeRef value = anywhere(name);
    if (const Block* home = nn::getDefiningBlock(value); home && home->owner())
      fail("'{}' exists only inside {}; a model can be cut before or after that", name,
           nn::describe(home->owner()));
    return value;
  }

  std::vector<NodeRef> matching(const std::string& glob) const {
    std::vector<NodeRef> found;
    for (const NodeRef value : has(glob) ? std::vector<NodeRef>() : inOrder_) {
      if (!nn::getName(value).empty() && fnmatch(glob.c_str(), nn::getName(value).c_str(), 0) == 0)
        found.push_back(value);
    }
    return found.empty() ? std::vector{inBody(glob)} : found;
  }

 private:
  const NNModule& module_;
  std::vector<NodeRef> inOrder_;
  std::map<std::string, NodeRef> all_;
};

/// The values that an edit names, in one module.
struct Cut {
  Cut(const NNModule& module, const EditOptions& options) {
    const ValuesByName values(module);
    std::unordered_set<NodeRef> seen;
    const auto addOnce = [&](std::vector<NodeRef>& list, NodeRef value) {
      if (seen.insert(value).second) list.push_back(value);
    };
    for (const std::string& name : options.inputs) addOnce(inputs, values.inBody(name));
    seen.clear();
    for (const std::string& name : options.outputs) addOnce(outputs, values.inBody(name));
    if (outputs.empty()) outputs = module.outputs();
    seen.insert(outputs.begin(), outputs.end());
    for (const std::string& glob : options.exposed) {
      for (const NodeRef value : values.matching(glob)) addOnce(outputs, value);
    }
    for (const auto& entry : options.renamed) values.anywhere(entry.first);
  }

  std::vector<NodeRef> inputs, outputs;
};

void setOutputs(Rewriter& rw, const std::vector<NodeRef>& wanted) {
  const std::vector<NodeRef> old = rw.module().outputs();
  const std::unordered_set<NodeRef> wasOutput(old.begin(), old.end());
  for (const NodeRef value : wanted) {
    if (!wasOutput.contains(value)) forgetDeclaredType(value);
  }
  rw.setOutputs(wanted);
}

void cutAtInputs(Rewriter& rw, const std::vector<std::string>& names) {
  const NNModule& module = rw.module();
  const ValuesByName values(module);
  // All are made first, since cutting at one value may drop another.
  std::vector<std::tuple<std::string, NodeRef, NodeRef>> cuts;
  for (const std::string& name : names) {
    if (!values.has(name)) fail("'{}' cannot be an input, as no output depends on it", name);
    const NodeRef value = values.inBody(name);
    if (nn::get<Tensor>(value)->isParameter() ||
        std::ranges::count(cuts, value, [](const auto& each) { return std::get<1>(each); }) > 0)
      continue;
    if (nn::isReturnedBy(value, module.body()))
      fail("'{}' is an output, and cannot be an input too; choose others with --output", name);
    const Type& type = nn::getType(value);
    cuts.emplace_back(name, value,
                      rw.addInput("", type.hasRank() ? type.withDType(type.dtype()) : type));
  }
  for (const auto& [name, value, input] : cuts) {
    if (rw.has(value)) rw.replace(value, input);
  }
  for (const auto& [name, value, input] : cuts) {
    if (rw.useCount(input) == 0)
      fail("'{}' cannot be an input, as no output depends on it but through the other inputs",
           name);
    rw.rename(input, name);
  }
}

void renameAll(Rewriter& rw, const std::vector<std::pair<std::string, std::string>>& renamed) {
  const ValuesByName values(rw.module());
  std::map<std::string, NodeRef> byNewName;
  std::unordered_set<NodeRef> moved;
  for (const auto& [old, name] : renamed) {
    if (!values.has(old)) fail("'{}' cannot be renamed, as the cut drops it", old);
    if (!moved.insert(values.anywhere(old)).second) fail("'{}' is renamed twice", old);
    if (!byNewName.emplace(name, values.anywhere(old)).second)
      fail("two values are renamed to '{}'", name);
  }
  for (const auto& [name, value] : byNewName) {
    if (values.has(name) && !moved.contains(values.anywhere(name)))
      fail("the model has a value '{}' already", name);
    nn::get<Tensor>(value)->setName("");
  }
  for (const auto& [name, value] : byNewName) rw.rename(value, name);
}

}  // namespace

NNModule edited(const NNModule& module, const EditOptions& options) {
  NNModule result = module.copy();
  if (!options.dynamic.empty()) makeDynamic(result, options.dynamic);
  const Cut cut(result, options);
  std::vector<NodeRef> ends = cut.inputs;
  std::ranges::copy_if(cut.outputs, std::back_inserter(ends),
                       [&](NodeRef value) { return !nn::isReturnedBy(value, result.body()); });
  for (const NodeRef value : completeTypes(result, ends))
    fail("the type or the rank of {} is not known, and the model cannot be run to find it",
         nn::describe(value));
  std::vector<NodeRef> usedInputs = result.inputs();
  std::erase_if(usedInputs, [&](NodeRef input) {
    return input->getOutDegree() == 0 || std::ranges::count(cut.inputs, input) > 0;
  });

  Rewriter rw(result);
  rw.allowAnyType();
  setOutputs(rw, cut.outputs);
  if (!options.inputs.empty() || !options.outputs.empty()) {
    eraseDeadOps(rw);
    cutAtInputs(rw, options.inputs);
    for (const NodeRef input : usedInputs) {
      if (rw.useCount(input) == 0) rw.dropInput(input);
    }
    rw.eraseUnusedConstants();
    rw.eraseUnusedFunctions();
  }
  renameAll(rw, options.renamed);
  return result;
}

void verifyEdit(const NNModule& module, const NNModule& result, const EditOptions& options,
                const Feeds& data) {
  const Cut cut(module, options);
  std::vector<NodeRef> values = cut.outputs;
  values.insert(values.end(), cut.inputs.begin(), cut.inputs.end());
  Feeds old = sampleInputs(module, {.fitSizes = data.empty()}, data), feeds;
  const std::vector<TensorData> known = evaluateAt(module, old, values);
  for (std::size_t index = cut.outputs.size(); index < values.size(); ++index)
    old[nn::getName(values[index])] = known[index];
  for (const NodeRef input : result.inputs()) {
    const auto renaming = std::ranges::find(options.renamed, nn::getName(input),
                                            [](const auto& each) { return each.second; });
    const auto given =
        old.find(renaming == options.renamed.end() ? nn::getName(input) : renaming->first);
    if (given != old.end()) feeds[nn::getName(input)] = given->second;
  }
  const std::vector<NodeRef> outputs = result.outputs();
  for (std::size_t index = 0; const TensorData& got : evaluate(result, feeds)) {
    if (!(relativeError(got, known.at(index)) < 1e-5))
      fail("verification failed: the output {} has changed", nn::describe(outputs[index]));
    ++index;
  }
}

}  // namespace nom::transforms
