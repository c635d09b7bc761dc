// Cutting the joint model into a forward and a backward graph, and settling undefined gradients.
#include <algorithm>
#include <ranges>

#include "Joint.h"
#include "ScriptBackward.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Transformations/Passes.h"
#include "optimize/Folding.h"

namespace nom {
namespace autodiff {
namespace {

using namespace repr;
using repr::detail::Editor;

bool readsOnlySize(NodeRef op) {
  return nn::hasTrait(op, Trait::ReadsShape) ||
         (op->getInDegree() == 1 &&
          (nn::getName(op) == "aten::size" || nn::getName(op) == "aten::numel"));
}

class Splitter {
 public:
  Splitter(Joint& joint, bool isForFiles)
      : joint_(joint), module_(joint.module), outputs_(module_.outputs()), names_(module_) {
    findForward();
    keepOnlySizes();
    if (isForFiles) forgetRanksOfStacks();
    for (const NodeRef value : savedValues()) {
      if (realPlaceOf(value) < joint_.outputCount) continue;
      if (isForFiles && !canBeDeclared(value)) {
        saveFlat(value);
      } else if (nn::isReturnedBy(value, module_.body())) {
        // A gradient keeps its name, and a saved value gets another.
        readBackward(value, addAfter(value, "Identity", {value}));
      }
    }
  }

  Gradient take() {
    Gradient gradient{.f = emptyLike(module_),
                      .df = emptyLike(module_),
                      .f_real_outputs = joint_.outputCount,
                      .df_input_vjps = joint_.seeded,
                      .df_output_vjps = joint_.wanted};
    Nodes outputs(realOutputs().begin(), realOutputs().end());
    const std::span inputs = module_.inputs();
    const std::span seeds = inputs.subspan(joint_.inputCount, joint_.seeded.size());
    Nodes parameters(seeds.begin(), seeds.end()), captured;
    for (std::size_t index = 0; index < joint_.inputCount; ++index) {
      if (!isReadBackward(inputs[index])) continue;
      gradient.df_input_captured_inputs.push_back(index);
      captured.push_back(inputs[index]);
    }
    for (const NodeRef value : savedValues()) {
      std::size_t index = realPlaceOf(value);
      if (index == joint_.outputCount) {
        index = outputs.size();
        outputs.push_back(value);
        // A name inside a model need not be unique.
        nn::get<Tensor>(value)->setName(
            names_.take(fmt::format("saved_{}", index - joint_.outputCount)));
        if (!script::isScript(module_)) nn::get<Tensor>(value)->setPreserved({});
      }
      if (const auto extra = joint_.extraInputs.find(value); extra != joint_.extraInputs.end()) {
        nn::get<Tensor>(extra->second)->setName(names_.take(nn::getName(value) + "_grad"));
        gradient.df_input_vjps.push_back(index);
        parameters.push_back(extra->second);
      }
      gradient.df_input_captured_outputs.push_back(index);
      captured.push_back(value);
    }
    parameters.insert(parameters.end(), captured.begin(), captured.end());
    copyPart(gradient.f, inputs.first(joint_.inputCount), true, outputs);
    copyPart(gradient.df, parameters, false, gradients());
    return gradient;
  }

 private:
  std::span<const NodeRef> realOutputs() const {
    return std::span(outputs_).first(joint_.outputCount);
  }
  std::span<const NodeRef> gradients() const {
    return std::span(outputs_).subspan(joint_.outputCount);
  }
  /// Their count, if it is none of them.
  std::size_t realPlaceOf(NodeRef value) const {
    const std::span real = realOutputs();
    return static_cast<std::size_t>(std::ranges::find(real, value) - real.begin());
  }

  /// All that the real outputs need.
  void findForward() {
    std::unordered_set<NodeRef> needed(realOutputs().begin(), realOutputs().end());
    const Nodes ops = module_.body().operators();
    for (const NodeRef op : ops | std::views::reverse) {
      if (std::ranges::none_of(nn::getOutputs(op),
                               [&](NodeRef each) { return needed.contains(each); }))
        continue;
      forward_.insert(op);
      for (const Nodes& read : {nn::getInputs(op), readInside(op)})
        needed.insert(read.begin(), read.end());
    }
  }

  bool isBackward(NodeRef op) const { return !forward_.contains(nn::liftTo(op, module_.body())); }

  bool isReadBackward(NodeRef value, bool countsSizes = true) const {
    return std::ranges::any_of(value->getOutEdges(), [&](EdgeRef use) {
      const NodeRef user = use->head();
      if (user == module_.body().terminator()) return std::ranges::count(gradients(), value) > 0;
      return isBackward(user) && (countsSizes || nn::is<Return>(user) || !readsOnlySize(user));
    });
  }

  Nodes forwardResults() const {
    Nodes values;
    for (const NodeRef op : module_.body().operators()) {
      if (forward_.contains(op)) std::ranges::copy(nn::getOutputs(op), std::back_inserter(values));
    }
    return values;
  }

  /// Where the backward code asks only for a value's size, the forward code finds that out.
  void keepOnlySizes() {
    Nodes values(module_.inputs().begin(),
                 module_.inputs().begin() + static_cast<std::ptrdiff_t>(joint_.inputCount));
    std::ranges::copy(forwardResults(), std::back_inserter(values));
    for (const NodeRef value : values) {
      if (isReadBackward(value, false)) continue;
      std::map<std::string, NodeRef> sizes;
      for (const NodeRef user : nn::getConsumers(value)) {
        if (!isBackward(user)) continue;
        const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(user);
        const std::string question = data.getName() + toString(data.getAttribute("start")) + ":" +
                                     toString(data.getAttribute("end"));
        const auto [first, isNew] = sizes.emplace(question, nn::getOutput(user));
        if (isNew) {
          Editor::place(user, module_.body().terminator());
          forward_.insert(user);
          continue;
        }
        const auto edges = nn::getOutput(user)->getOutEdges();
        for (const EdgeRef use : std::vector<EdgeRef>(edges.begin(), edges.end()))
          module_.dataFlow.moveTail(use, first->second);
        Editor::erase(module_.dataFlow, user);
      }
    }
  }

  Nodes savedValues() const {
    Nodes values = forwardResults();
    std::erase_if(values, [&](NodeRef value) { return !isReadBackward(value); });
    return values;
  }

  /// A Loop may make no trip, and ONNX leaves open what rank its stacks have then.
  void forgetRanksOfStacks() {
    for (const NodeRef value : forwardResults()) {
      const NodeRef op = nn::getProducer(value);
      if (!nn::hasTrait(op, Trait::Loops) || nn::getResultIndex(value) + 2 < op->getInDegree())
        continue;
      if (realPlaceOf(value) == joint_.outputCount)
        nn::get<Tensor>(value)->setType(Type(dtypeOf(value)));
      for (const NodeRef user : nn::getConsumers(value)) {
        if (nn::isOperator(user, "Shape"))
          nn::get<Tensor>(nn::getOutput(user))->setType({DType::Int64, {Dim()}});
      }
    }
  }

  /// ONNX wants the rank of each input and output.
  static bool canBeDeclared(NodeRef value) {
    if (dtypeOf(value) == DType::Unknown) {
      fail("cannot save {} for the backward model: its element type is not known",
           nn::describe(value));
    }
    return isSequence(value) || nn::getType(value).hasRank();
  }

  /// Saves its elements as a vector, and its shape.
  void saveFlat(NodeRef value) {
    const NodeRef flat = addAfter(value, "Reshape", {value, Builder(module_).ints({-1})});
    const NodeRef shape = addAfter(flat, "Shape", {value});
    forward_.insert({nn::getProducer(flat), nn::getProducer(shape)});
    readBackward(value, addAfter(shape, "Reshape", {flat, shape},
                                 {{"allowzero", std::int64_t{module_.opset >= 14 ? 1 : 0}}}));
  }

  NodeRef addAfter(NodeRef earlier, const char* name, const Nodes& operands,
                   Attributes attributes = {}) {
    const NodeRef result =
        Builder(module_).op(operatorNamed(name), operands, std::move(attributes));
    Editor::place(nn::getProducer(result), Editor::next(nn::getProducer(earlier)));
    return result;
  }

  /// Has the backward code read `copy` in the place of `value`.
  void readBackward(NodeRef value, NodeRef copy) {
    const auto edges = value->getOutEdges();
    for (const EdgeRef use : std::vector<EdgeRef>(edges.begin(), edges.end())) {
      if (use->head() != nn::getProducer(copy) && isBackward(use->head()))
        module_.dataFlow.moveTail(use, copy);
    }
    if (!nn::isReturnedBy(copy, module_.body())) return;
    nn::get<Tensor>(copy)->setName(nn::getName(value));
    nn::get<Tensor>(copy)->setType(nn::getType(value));
    outputs_ = module_.outputs();
  }

  void copyPart(NNModule& part, std::span<const NodeRef> parameters, bool isForward,
                std::span<const NodeRef> results) const {
    Builder builder(part);
    Cloner cloner;
    const std::unordered_set<NodeRef> given(parameters.begin(), parameters.end());
    for (const NodeRef value : parameters) cloner.map(value, inputLike(builder, value));
    std::unordered_set<NodeRef> unused;
    for (const auto& [value, extra] : joint_.extraInputs) {
      if (!given.contains(extra)) unused.insert(extra);
    }
    for (const NodeRef op : module_.body().operators()) {
      if (forward_.contains(op) != isForward) continue;
      if (nn::hasInputs(op) && unused.contains(nn::getInput(op, 0))) {
        cloner.map(nn::getOutput(op), cloner.valueFor(builder, nn::getInput(op, 1)));
      } else {
        cloner.cloneOperator(builder, op);
      }
    }
    for (const NodeRef value : results) builder.output(cloner.valueFor(builder, value));
  }

  Joint& joint_;
  NNModule& module_;
  Nodes outputs_;
  NewNames names_;
  std::unordered_set<NodeRef> forward_;
};

/// Copies a backward graph without its structure, and without what is undefined.
class Specializer {
 public:
  explicit Specializer(NNModule& module) : e(transforms::foldingBuilder(Builder(module))) {}

  void copy(const Block& block) {
    const Structure& kinds = structure();
    for (const NodeRef op : block.operators()) {
      Nodes defined = nn::getInputs(op);
      const bool hasUndefined =
          std::erase_if(defined, [&](NodeRef value) { return undefined.contains(value); }) > 0;
      const Nodes results = nn::getOutputs(op);
      if (hasUndefined && defined.empty()) {
        undefined.insert(results.begin(), results.end());
      } else if (nn::isOperator(op, *kinds.gradOf)) {
        const Block& inner = *nn::get<NeuralNetOperator>(op)->getBlocks().front();
        copy(inner);
        for (std::size_t index = 0; const NodeRef value : inner.results())
          cloner.map(results[index++], copyOf(value));
      } else if (nn::isOperator(op, *kinds.sumToSize)) {
        cloner.map(results[0], sumToSize(e, copyOf(defined[0]), copyOf(defined[1])));
      } else if (nn::isOperator(op, *kinds.autogradAdd) && !hasUndefined) {
        cloner.map(results[0], e.add(copyOf(defined[0]), copyOf(defined[1])));
      } else if (nn::isOperator(op, *kinds.autogradAdd) || nn::isOperator(op, *kinds.definedOr)) {
        cloner.map(results[0], copyOf(defined[0]));
      } else {
        cloner.cloneOperator(e, op);
      }
    }
  }

  NodeRef copyOf(NodeRef value) { return cloner.valueFor(e, value); }

  Builder e;
  Cloner cloner;
  std::unordered_set<NodeRef> undefined;
};

}  // namespace

Gradient split(Joint joint, bool isForFiles) { return Splitter(joint, isForFiles).take(); }

NewNames::NewNames(const NNModule& module) {
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node) && !nn::getName(node).empty()) taken_.insert(nn::getName(node));
  }
}

std::string NewNames::take(const std::string& wish) {
  std::string name = wish;
  for (std::size_t serial = 1; !taken_.insert(name).second; ++serial)
    name = fmt::format("{}_{}", wish, serial);
  return name;
}

NNModule emptyLike(const NNModule& module) {
  NNModule empty(module.opset);
  empty.info = module.info;
  empty.body().preserved = module.body().preserved;
  Editor::continueDims(empty, module);
  return empty;
}

NodeRef inputLike(Builder& builder, NodeRef value) {
  const Tensor& source = *nn::get<Tensor>(value);
  const NodeRef input = builder.input(source.getName(), source.getType());
  Tensor& copy = *nn::get<Tensor>(input);
  if (const TensorData* data = source.isParameter() ? source.getDefault() : source.getConstant())
    copy.setData(*data);
  copy.setPreserved(source.getPreserved());
  return input;
}

}  // namespace autodiff

void specializeUndefined(Gradient& gradient, const std::vector<bool>& isDefined) {
  using namespace autodiff;
  const std::size_t count = gradient.df_input_vjps.size();
  if (!isDefined.empty() && isDefined.size() != count)
    fail("specializeUndefined: df takes {} gradients, not {}", count, isDefined.size());
  if (repr::script::isScript(gradient.df)) return specializeScripts(gradient, isDefined);
  repr::NNModule df = emptyLike(gradient.df);
  Specializer specializer(df);
  repr::Builder& builder = specializer.e;
  std::vector<std::size_t> inputs, outputs;
  for (std::size_t index = 0; index < gradient.df.inputs().size(); ++index) {
    const NodeRef input = gradient.df.inputs()[index];
    if (index < isDefined.size() && !isDefined[index]) {
      specializer.undefined.insert(input);
      continue;
    }
    if (index < count) inputs.push_back(gradient.df_input_vjps[index]);
    specializer.cloner.map(input, inputLike(builder, input));
  }
  specializer.copy(gradient.df.body());
  for (std::size_t index = 0; const NodeRef output : gradient.df.outputs()) {
    const std::size_t owner = gradient.df_output_vjps[index++];
    if (specializer.undefined.contains(output)) continue;
    outputs.push_back(owner);
    builder.output(builder.copy(specializer.copyOf(output)), repr::nn::getName(output));
  }
  transforms::optimize(df, {.passes = {"clean"}});
  gradient.df = std::move(df);
  gradient.df_input_vjps = std::move(inputs);
  gradient.df_output_vjps = std::move(outputs);
}

}  // namespace nom
