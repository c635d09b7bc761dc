// From a model and the names of what is wanted to the joint model.
#include <fnmatch.h>

#include <algorithm>

#include "Joint.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Opset.h"
#include "nomnigraph/Transformations/Script.h"
#include "passes/Clean.h"

namespace nom {
namespace {

using namespace repr;
using namespace autodiff;

/// Older opsets cannot count axes from the end, or compare floats for equality.
constexpr int kOldestForGradients = 11;

bool isFloatTensor(NodeRef value) { return !isSequence(value) && isFloating(dtypeOf(value)); }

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
    const std::string& name = nn::getName(user);
    const std::size_t trained = name == "BatchNormalization" ? 3 : name == "Resize" ? 1 : SIZE_MAX;
    const Nodes operands = nn::getInputs(user);
    return static_cast<std::size_t>(std::ranges::find(operands, value) - operands.begin()) <
           trained;
  });
}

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

/// A function is written for one opset, so its calls go before the opset rises.
void raise(NNModule& module, int opset, const rules::RuleSet& rules) {
  Rewriter rw(module);
  const Formulas formulas(rules, module);
  const auto isCall = [](NodeRef op) { return !nn::getDef(op).preserved.empty(); };
  for (bool again = opset > module.opset && !module.info.functions.empty(); again;) {
    const std::size_t before = rw.steps();
    for (const NodeRef op : rw.opsInOrder()) {
      if (rw.has(op) && isCall(op) && nn::getDef(op).body && !formulas.mentions(nn::getName(op)))
        rw.apply("expand", op, [&](Edit& edit) { transforms::expandComposite(edit, op); });
    }
    transforms::eraseDeadOps(rw);
    again = rw.steps() != before;
    if (!again && std::ranges::none_of(rw.opsInOrder(), isCall)) module.info.functions.clear();
  }
  transforms::raiseOpset(module, opset);
}

transforms::OptimizeOptions passesFor(const GradOptions& options) {
  transforms::OptimizeOptions passes{.rules = options.rules, .skip = options.skip};
  if (!options.simplify) passes.passes = {"clean", "rules"};
  return passes;
}

/// The forward model, tidied, with the wanted weights as inputs so that nothing folds them away.
Joint prepare(const NNModule& given, const GradOptions& options) {
  std::optional<NNModule> lowered;
  std::unordered_set<std::string> frozen;
  if (transforms::isScript(given)) {
    for (const NodeRef input : given.inputs()) {
      if (script::spelledType(input).find("requires_grad=0") != std::string::npos)
        frozen.insert(nn::getName(input));
    }
    // A trace marks every input so, unless it was made for training.
    if (frozen.size() == given.inputs().size()) frozen.clear();
    transforms::prepareScript(lowered.emplace(given.copy()), passesFor(options),
                              {.opset = options.opset != 0 ? options.opset : given.opset});
  }
  const NNModule& source = lowered ? *lowered : given;
  Joint joint{.module = emptyLike(source),
              .outputCount = source.outputs().size(),
              .seeded = pickSeeded(source, options)};
  Builder builder(joint.module);
  Cloner cloner;
  std::unordered_map<NodeRef, std::size_t> places;
  const auto placeOf = [&](NodeRef value) {
    const auto [entry, isNew] = places.emplace(value, places.size());
    if (isNew) cloner.map(value, inputLike(builder, value));
    return entry->second;
  };
  std::ranges::for_each(source.inputs(), placeOf);
  for (const NodeRef value : pickWanted(source, options, frozen))
    joint.wanted.push_back(placeOf(value));
  joint.inputCount = places.size();
  joint.weightCount = places.size() - source.inputs().size();
  for (const NodeRef result : cloner.cloneOperators(builder, source.body())) builder.output(result);

  if (options.opset != 0 && options.opset < kOldestForGradients)
    fail("gradients need opset {} or later, not {}", kOldestForGradients, options.opset);
  raise(joint.module,
        options.opset != 0 ? options.opset : std::max(source.opset, kOldestForGradients),
        options.rules);
  Rewriter rw(joint.module);
  transforms::optimize(rw, passesFor(options));
  rw.runPass(transforms::kSplitSequences, transforms::splitSequences);
  return joint;
}

/// What the file declared of an output stands in for a rank that is not known.
void declareLike(NodeRef gradient, NodeRef value) {
  if (nn::getType(value).hasRank()) return;
  nn::get<Tensor>(gradient)->setPreserved({nn::get<Tensor>(value)->getPreserved().declaredType});
}

void addBackward(Joint& joint, const rules::RuleSet& rules, bool isStructured) {
  NNModule& module = joint.module;
  Nodes wanted;
  for (const std::size_t index : joint.wanted) wanted.push_back(module.inputs()[index]);
  expandComposites(module, wanted, rules);

  Backward backward(module, wanted, rules, isStructured);
  const Nodes ops = module.body().operators(), outputs = module.outputs();
  Kit e{Builder(module)};
  NewNames names(module);
  const auto nameFor = [&](NodeRef value, const char* fallback) {
    return names.take((nn::getName(value).empty() ? fallback : nn::getName(value)) + "_grad");
  };
  if (isStructured)
    std::erase_if(joint.seeded, [&](std::size_t at) { return !backward.isActive(outputs[at]); });
  Gradients gradients;
  for (const std::size_t index : joint.seeded) {
    const NodeRef output = outputs[index];
    const NodeRef cotangent = e.builder().input(nameFor(output, "output"), gradientType(output));
    declareLike(cotangent, output);
    backward.accumulate(e, gradients, output, cotangent);
  }
  backward.sweep(e, ops, gradients);

  if (isStructured)
    std::erase_if(joint.wanted,
                  [&](std::size_t at) { return !gradients.contains(module.inputs()[at]); });
  for (const std::size_t index : joint.wanted) {
    const NodeRef input = module.inputs()[index];
    NodeRef gradient = gradientOrZeros(e, gradients, input);
    if (!isStructured || !nn::hasProducer(gradient))
      gradient = e.builder().op("Identity", {gradient});
    nn::get<Tensor>(gradient)->setType(gradientType(input));
    e.builder().output(gradient, nameFor(input, "input"));
  }
  joint.extraInputs = backward.extraInputs();
}

/// To the next opset that the model can be written in.
void raiseFurther(NNModule& module, const rules::RuleSet& rules, std::string_view reason) {
  std::string obstacle;
  for (int opset = module.opset + 1; opset <= kNewestOpset; ++opset) {
    try {
      return raise(module, opset, rules);
    } catch (const Error& error) {
      if (obstacle.empty()) obstacle = error.what();
    }
  }
  fail("{}; {}", reason, obstacle);
}

/// Tries each opset in turn, from the model's, until the gradient can be written in it.
Joint buildJoint(const NNModule& module, const GradOptions& options, bool isStructured) {
  Joint forward = prepare(module, options);
  while (true) {
    Joint joint{forward.module.copy(), forward.inputCount, forward.weightCount,
                forward.outputCount,   forward.seeded,     forward.wanted};
    try {
      addBackward(joint, options.rules, isStructured);
      return joint;
    } catch (const Refusal& refusal) {
      if (refusal.cause() != Refusal::Cause::Opset || options.opset != 0 ||
          forward.module.opset >= kNewestOpset)
        throw Error(refusal.what());
      raiseFurther(forward.module, options.rules, refusal.what());
    }
  }
}

Joint simplifiedJoint(const NNModule& module, const GradOptions& options) {
  Joint joint = buildJoint(module, options, false);
  // An Attention would compute again what the backward code keeps alive.
  transforms::OptimizeOptions passes{.skip = {"scaled_attention", "masked_attention"}};
  const std::vector<rules::StatementInfo> own = options.rules.rules();
  std::ranges::copy_if(options.skip, std::back_inserter(passes.skip), [&](const std::string& name) {
    return std::ranges::count(own, name, &rules::StatementInfo::name) == 0;
  });
  if (!options.simplify) passes.passes = {"clean"};
  transforms::optimize(joint.module, passes);

  const Nodes outputs = joint.module.outputs();
  for (std::size_t index = 0; index < joint.wanted.size(); ++index) {
    const NodeRef gradient = outputs[joint.outputCount + index];
    const NodeRef input = joint.module.inputs()[joint.wanted[index]];
    if (!nn::getConstant(gradient)) nn::get<Tensor>(gradient)->setType(gradientType(input));
  }
  return joint;
}

}  // namespace

NNModule withGradients(const NNModule& module, const GradOptions& options) {
  Joint joint = simplifiedJoint(module, options);
  if (joint.weightCount == 0) return std::move(joint.module);

  NNModule result = emptyLike(joint.module);
  Builder builder(result);
  Cloner cloner;
  const std::span inputs = joint.module.inputs();
  const std::size_t own = joint.inputCount - joint.weightCount;
  for (const std::span part : {inputs.first(own), inputs.subspan(joint.inputCount)}) {
    for (const NodeRef input : part) cloner.map(input, inputLike(builder, input));
  }
  for (const NodeRef weight : inputs.subspan(own, joint.weightCount)) {
    const Tensor& tensor = *nn::get<Tensor>(weight);
    const NodeRef copy = options.feedWeights
                             ? inputLike(builder, weight)
                             : builder.constant(*tensor.getDefault(), tensor.getName());
    nn::get<Tensor>(copy)->setPreserved(tensor.getPreserved());
    cloner.map(weight, copy);
  }
  for (const NodeRef value : cloner.cloneOperators(builder, joint.module.body()))
    builder.output(value);
  return result;
}

Gradient splitGradients(const NNModule& module, const GradOptions& options) {
  return split(simplifiedJoint(module, options), true);
}

Gradient differentiate(const NNModule& module, const GradOptions& options) {
  Joint joint = buildJoint(module, options, true);
  Rewriter rw(joint.module);
  transforms::eraseDeadOps(rw);
  return split(std::move(joint), false);
}

}  // namespace nom
