// The pipeline from a model to the joint model, which computes outputs and gradients.
#include "nomnigraph/Transformations/Autodiff.h"

#include <algorithm>

#include "Joint.h"
#include "Picking.h"
#include "ScriptBackward.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Transformations/Opset.h"
#include "nomnigraph/Transformations/Script.h"
#include "optimize/Folding.h"
#include "optimize/Structure.h"

namespace nom {
namespace {

using namespace repr;
using namespace autodiff;
using transforms::Pipeline;

/// Older opsets cannot count axes from the end, or compare floats for equality.
constexpr int kOldestForGradients = 11;

enum class Form : std::uint8_t {
  /// As `withGradients` gives it.
  OneModel,
  /// With the wanted weights still among the inputs.
  ToSplit,
  /// The same, with the operators of `structure()`.
  Structured,
};

/// What the passes share. The first sets it up anew for each run.
class Differentiation {
 public:
  Differentiation(GradOptions given, Form form, std::unordered_set<std::string> frozen = {})
      : options(std::move(given)), form_(form), frozen_(std::move(frozen)) {}

  void takeWeights(Rewriter& rw) {
    const NNModule& module = rw.module();
    layout = {.outputCount = module.outputs().size(), .seeded = pickSeeded(module, options)};
    const std::size_t own = module.inputs().size();
    std::unordered_map<NodeRef, std::size_t> places;
    std::unordered_set<std::string> names;
    for (const NodeRef input : module.inputs()) {
      places.emplace(input, places.size());
      names.insert(nn::getName(input));
    }
    for (const NodeRef value : pickWanted(module, options, frozen_)) {
      const auto [place, isWeight] = places.emplace(value, places.size());
      layout.wanted.push_back(place->second);
      if (!isWeight) continue;
      // The branches of an If may each have a constant of one name.
      if (!names.insert(nn::getName(value)).second)
        rw.rename(value, NewNames(module).take(nn::getName(value)));
      rw.makeInput(value);
    }
    layout.inputCount = places.size();
    layout.weightCount = places.size() - own;
  }

  void raiseToLeast(Rewriter& rw) const {
    if (options.opset != 0 && options.opset < kOldestForGradients)
      fail("gradients need opset {} or later, not {}", kOldestForGradients, options.opset);
    raise(rw,
          options.opset != 0 ? options.opset : std::max(rw.module().opset, kOldestForGradients));
  }

  void expand(Rewriter& rw) const {
    if (rw.module().inputs().size() != layout.inputCount ||
        rw.module().outputs().size() != layout.outputCount)
      fail("a pass between 'weights' and 'backward' has changed the inputs or the outputs");
    transforms::splitSequences()(rw);
    if (options.opset == 0) raise(rw, neededOpset(rw));
    expandComposites(rw, wanted(rw, layout), options.rules);
  }

  void addBackward(Rewriter& rw, JointLayout& places) const {
    const NNModule& module = rw.module();
    const bool isStructured = form_ == Form::Structured;
    const Nodes ops = module.body().operators(), outputs = module.outputs();
    Backward backward(module, wanted(rw, places), options.rules, &rw, isStructured);
    NewNames names(module);
    const auto nameFor = [&](NodeRef value, const char* fallback) {
      return names.take((nn::getName(value).empty() ? fallback : nn::getName(value)) + "_grad");
    };
    // The pass "widen" sees to the types.
    const bool allowedAnyType = rw.allowsAnyType();
    rw.allowAnyType();

    if (isStructured)
      std::erase_if(places.seeded, [&](std::size_t at) { return !backward.isActive(outputs[at]); });
    Nodes cotangents;
    for (const std::size_t index : places.seeded) {
      const NodeRef output = outputs[index];
      cotangents.push_back(rw.addInput(nameFor(output, "output"), gradientType(output), output));
      declareLike(cotangents.back(), output);
    }
    Gradients gradients;
    append(rw, [&](Builder& e) {
      for (std::size_t next = 0; const std::size_t index : places.seeded)
        backward.accumulate(e, gradients, outputs[index], cotangents[next++]);
    });
    backward.sweep(rw, ops, gradients);

    if (isStructured) {
      std::erase_if(places.wanted,
                    [&](std::size_t at) { return !gradients.contains(module.inputs()[at]); });
    }
    const Nodes inputs = wanted(rw, places);
    Nodes results;
    append(rw, [&](Builder& e) {
      for (const NodeRef input : inputs) {
        NodeRef gradient = gradientOrZeros(e, gradients, input);
        if (!isStructured || !nn::hasProducer(gradient)) gradient = e.copy(gradient);
        nn::get<Tensor>(results.emplace_back(gradient))->setType(gradientType(input));
      }
    });
    for (std::size_t index = 0; index < inputs.size(); ++index)
      rw.addOutput(results[index], nameFor(inputs[index], "input"));
    places.extraInputs = backward.extraInputs();
    rw.allowAnyType(allowedAnyType);
  }

  void tidy(Rewriter& rw) const {
    // An Attention would compute again what the backward code keeps alive.
    for (const char* rule : {"scaled_attention", "masked_attention"}) rw.skip(rule);
    transforms::OptimizeOptions passes{.passes = {"clean"}};
    if (options.simplify) passes.passes.emplace_back("simplify");
    transforms::optimize(rw, passes);
    const Nodes outputs = rw.module().outputs();
    for (std::size_t index = layout.outputCount; const NodeRef input : wanted(rw, layout)) {
      if (const NodeRef gradient = outputs.at(index++); !nn::getConstant(gradient))
        nn::get<Tensor>(gradient)->setType(gradientType(input));
    }
  }

  void returnWeights(Rewriter& rw) const {
    const std::span own = std::span(rw.module().inputs()).first(layout.inputCount);
    const Nodes weights(own.end() - static_cast<std::ptrdiff_t>(layout.weightCount), own.end());
    for (const NodeRef weight : weights) {
      rw.dropInput(weight);
      if (options.feedWeights) rw.makeInput(weight);
    }
  }

  const GradOptions options;
  JointLayout layout;

 private:
  static Nodes wanted(const Rewriter& rw, const JointLayout& places) {
    Nodes values;
    for (const std::size_t index : places.wanted) values.push_back(rw.module().inputs().at(index));
    return values;
  }

  static void append(Rewriter& rw, FunctionRef<void(Builder&)> build) {
    rw.append([&](Builder& builder) {
      Builder e = transforms::foldingBuilder(builder);
      build(e);
      return Rewriter::Addition();
    });
  }

  /// What the file declared of an output stands in for a rank that is not known.
  static void declareLike(NodeRef gradient, NodeRef value) {
    if (nn::getType(value).hasRank()) return;
    nn::get<Tensor>(gradient)->setPreserved({nn::get<Tensor>(value)->getPreserved().declaredType});
  }

  /// Raising the opset inlines the model's functions, and a statement for one would then be lost.
  void raise(Rewriter& rw, int opset) const {
    if (opset > rw.module().opset) {
      const Formulas formulas(options.rules, rw.module());
      for (const auto& function : rw.module().info.functions) {
        if (!formulas.mentions(function->name)) continue;
        fail("cannot raise the opset: the function {} is written for opset {}", function->name,
             rw.module().opset);
      }
    }
    transforms::raiseOpset(rw, opset);
  }

  /// Tries each opset in turn on a copy, from the model's, until the gradient can be written in it.
  int neededOpset(const Rewriter& real) const {
    std::string reason, obstacle;
    for (int opset = real.module().opset; opset <= kNewestOpset; ++opset) {
      NNModule trial = real.module().copy();
      Rewriter rw(trial);
      for (const std::string& name : real.skipped()) rw.skip(name);
      try {
        raise(rw, opset);
      } catch (const Error& error) {
        if (obstacle.empty()) obstacle = std::string("; ") + error.what();
        continue;
      }
      try {
        JointLayout places = layout;
        expandComposites(rw, wanted(rw, places), options.rules);
        addBackward(rw, places);
        return opset;
      } catch (const Refusal& refusal) {
        if (refusal.cause() != Refusal::Cause::Opset) throw;
        reason = refusal.what();
        obstacle.clear();
      }
    }
    if (reason.empty()) return real.module().opset;
    throw Error(reason + obstacle);
  }

  Form form_;
  std::unordered_set<std::string> frozen_;
};

transforms::OptimizeOptions forwardPasses(const GradOptions& options) {
  transforms::OptimizeOptions passes{.rules = options.rules};
  if (!options.simplify) passes.passes = {"clean", "rules"};
  return passes;
}

Pipeline pipelineOf(const std::shared_ptr<Differentiation>& state, Form form) {
  Pipeline pipeline = transforms::optimizePipeline(forwardPasses(state->options));
  pipeline.builtInSteps = [optimizing = pipeline.builtInSteps] {
    std::vector<rules::StatementInfo> steps = optimizing();
    std::ranges::copy(transforms::builtInGradients().gradients(), std::back_inserter(steps));
    return steps;
  };
  pipeline.insertBefore("clean",
                        {"weights", "make the wanted weights inputs, so that none is folded",
                         [state](Rewriter& rw) { state->takeWeights(rw); }, true});
  pipeline.insertBefore("clean",
                        {"opset", "raise the opset to one that gradients can be written in",
                         [state](Rewriter& rw) { state->raiseToLeast(rw); }, true});
  std::vector<transforms::Pass>& passes = pipeline.passes;
  passes.push_back({"expand", "replace each composite that has no `grad` statement by its body",
                    [state](Rewriter& rw) { state->expand(rw); }, true});
  passes.push_back({"backward", "add the cotangents, the backward code and the gradients",
                    [state](Rewriter& rw) { state->addBackward(rw, state->layout); }, true});
  if (form == Form::Structured) {
    passes.push_back({"tidy", "erase what is dead", transforms::eraseDeadOps});
  } else {
    passes.push_back(
        {"widen", "compute in a wider type where the opset lacks the model's", [](Rewriter& rw) {
           transforms::tryToLegalize(rw, transforms::opsetTarget(rw.module().opset));
         }});
    passes.push_back({"tidy", "clean and simplify again, with the backward code",
                      [state](Rewriter& rw) { state->tidy(rw); }});
  }
  if (form == Form::OneModel) {
    passes.push_back({"interface", "make those weights constants again, or the last inputs",
                      [state](Rewriter& rw) { state->returnWeights(rw); }, true});
  }
  for (const std::string& name : state->options.skip) pipeline.leaveOut(name);
  return pipeline;
}

Joint buildJoint(const NNModule& given, const GradOptions& options, Form form) {
  const auto state = std::make_shared<Differentiation>(options, form, frozenInputs(given));
  Pipeline pipeline = pipelineOf(state, form);
  NNModule module = given.copy();
  if (transforms::isScript(module)) {
    transforms::OptimizeOptions passes = forwardPasses(options);
    passes.skip = options.skip;
    transforms::prepareScript(module, passes,
                              {.opset = options.opset != 0 ? options.opset : given.opset});
  }
  options.runner ? options.runner(pipeline, module) : void(pipeline.run(module));
  return {state->layout, std::move(module)};
}

}  // namespace

Pipeline gradientPipeline(const GradOptions& options) {
  return pipelineOf(std::make_shared<Differentiation>(options, Form::OneModel), Form::OneModel);
}

NNModule withGradients(const NNModule& module, const GradOptions& options) {
  return buildJoint(module, options, Form::OneModel).module;
}

Gradient splitGradients(const NNModule& module, const GradOptions& options) {
  return split(buildJoint(module, options, Form::ToSplit), true);
}

Gradient differentiate(const NNModule& module, const GradOptions& options) {
  std::optional<Joint> joint;
  if (transforms::isScript(module)) joint = jointScript(module, options);
  return split(joint ? std::move(*joint) : buildJoint(module, options, Form::Structured), false);
}

}  // namespace nom
