// The recursion follows the nesting of blocks, which is bounded.
#include "ScriptBackward.h"

#include <algorithm>
#include <ranges>

#include "GradientRules.h"
#include "Picking.h"
#include "ScriptTerms.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Transformations/Script.h"
#include "optimize/Folding.h"

namespace nom::autodiff {
namespace {

using namespace repr;
using rules::detail::Term;

/// An operator on the way has no statement.
struct NeedsLowering : std::exception {};

auto blocksOf(NodeRef op) { return nn::get<NeuralNetOperator>(op)->getBlocks(); }

bool isGroup(NodeRef op) {
  return blocksOf(op).size() == 1 && blocksOf(op).front()->name() == script::kSubgraph;
}

/// Copies a block's operators, with those of a group in its place. Returns the results.
Nodes copyUngrouped(Builder& e, Cloner& cloner, const Block& block) {
  for (const NodeRef op : block.operators()) {
    if (!isGroup(op)) {
      cloner.cloneOperator(e, op);
      continue;
    }
    const Block& inner = *blocksOf(op).front();
    const Nodes operands = nn::getInputs(op), results = nn::getOutputs(op);
    if (inner.parameters().size() != operands.size() || inner.results().size() != results.size())
      throw NeedsLowering();
    for (std::size_t index = 0; const NodeRef parameter : inner.parameters())
      cloner.map(parameter, cloner.valueFor(e, operands[index++]));
    for (std::size_t index = 0; const NodeRef value : copyUngrouped(e, cloner, inner)) {
      // A group has names of its own, which an input may have too.
      if (nn::hasProducer(value)) nn::get<Tensor>(value)->setName(nn::getName(results[index]));
      cloner.map(results[index++], value);
    }
  }
  Nodes results = block.results();
  for (NodeRef& each : results) each = cloner.valueFor(e, each);
  return results;
}

/// Without groups, and with the elements of a returned tuple as its outputs.
NNModule flatCopy(const NNModule& source) {
  NNModule module = emptyLike(source);
  Builder e(module);
  Cloner cloner;
  for (const NodeRef input : source.inputs()) cloner.map(input, inputLike(e, input));
  for (const NodeRef result : copyUngrouped(e, cloner, source.body())) {
    const bool isTuple =
        nn::hasProducer(result) && nn::getName(nn::getProducer(result)) == "prim::TupleConstruct";
    for (const NodeRef each : isTuple ? nn::getInputs(nn::getProducer(result)) : Nodes{result})
      e.output(each);
  }
  return module;
}

void eraseDead(NNModule& module) {
  Rewriter rw(module);
  transforms::eraseDeadOps(rw);
}

/// Whether the options or the script hold something that only standard operators can express.
bool speaksOfLowered(const NNModule& module, const GradOptions& options) {
  const auto isForStandard = [](const auto& statement) {
    const Term* root = &statement->rule.roots.front();
    while (!root->def) root = &root->arguments.front();
    return !root->def->name.starts_with("aten::") && !root->def->name.starts_with("prim::");
  };
  if (options.wrtWeights || options.opset != 0 || options.runner || !options.skip.empty() ||
      !options.rules.rules().empty() || script::changesAnyValue(module) ||
      std::ranges::any_of(rules::Access::gradients(options.rules), isForStandard))
    return true;
  // A gradient would have to be converted between two floating-point types.
  std::set<DType> floats;
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node) && isScriptTensor(node) && isFloating(dtypeOf(node)))
      floats.insert(dtypeOf(node));
  }
  // The halves of the pair share out the operators by their results.
  const auto hasNoResult = [](NodeRef op) { return op->getOutDegree() == 0; };
  return floats.size() > 1 || std::ranges::any_of(module.opsInOrder(), hasNoResult);
}

class ScriptBackward {
 public:
  ScriptBackward(const NNModule& module, const Nodes& wanted, rules::RuleSet rules)
      : rules_(withBuiltIn(std::move(rules))), formulas_(rules_, module) {
    for (const NodeRef value : wanted) active_.add(value);
    active_.spread(module.body());
  }

  bool isActive(NodeRef value) const { return active_.has(value); }

  void accumulate(Builder& e, Gradients& gradients, NodeRef value, NodeRef part) const {
    if (!isActive(value)) return;
    const auto [entry, isFirst] = gradients.emplace(value, part);
    if (!isFirst) entry->second = addScriptOp(e, "prim::AutogradAdd", {entry->second, part});
  }

  /// Appends a prim::GradOf for each of `ops` that a gradient reaches.
  void sweep(Builder& e, const Nodes& ops, Gradients& gradients) {
    for (const NodeRef op : ops | std::views::reverse) {
      if (!active_.reaches(op)) continue;
      Nodes cotangents, defined;
      for (const NodeRef result : nn::getOutputs(op)) {
        const auto found = gradients.find(result);
        cotangents.push_back(found == gradients.end() ? nullptr
                                                      : withExtra(e, result, found->second));
        if (cotangents.back()) defined.push_back(cotangents.back());
      }
      if (defined.empty()) continue;
      const NodeRef gradOf = e.begin(*script::defineScriptOperator("prim::GradOf"), defined,
                                     {{"name", nn::getName(op)}});
      Builder inner = e.addBlock(gradOf, "block0");
      const Parts parts = nn::getName(op) == "prim::If" ? ofIf(inner, op, cotangents)
                                                        : byFormula(inner, op, cotangents);
      for (const auto& [value, part] : parts) {
        inner.output(part);
        accumulate(e, gradients, value, addScriptResult(e, gradOf));
      }
      if (parts.empty()) repr::detail::Editor::erase(e.module().dataFlow, gradOf);
    }
  }

  /// See `Backward::extraInputs`.
  Gradients extraInputs;

 private:
  /// Values, each with a part of its gradient.
  using Parts = std::vector<std::pair<NodeRef, NodeRef>>;

  static rules::RuleSet withBuiltIn(rules::RuleSet rules) {
    static const rules::RuleSet kBuiltIn =
        rules::parseRules(kScriptGradientsText, "script_gradients.rules");
    std::ranges::copy(rules::Access::gradients(kBuiltIn),
                      std::back_inserter(rules::Access::gradients(rules)));
    return rules;
  }

  NodeRef withExtra(Builder& e, NodeRef value, NodeRef gradient) {
    if (e.block().owner() || nn::isReturnedBy(value, e.block())) return gradient;
    const NodeRef extra = extraInputs[value] = inputLike(e, value);
    nn::get<Tensor>(extra)->setName("");
    return addScriptOp(e, "prim::AutogradAdd", {extra, gradient});
  }

  /// Of several results, any may have an undefined gradient, which then stands for zeros.
  static void defineAll(Builder& e, const Nodes& results, Nodes& cotangents) {
    for (std::size_t index = 0; results.size() > 1 && index < results.size(); ++index) {
      if (!isScriptTensor(results[index])) continue;
      const NodeRef zeros = addScriptZeros(e, results[index]), given = cotangents[index];
      cotangents[index] = given ? addScriptOp(e, "prim::AutogradAdd", {given, zeros}) : zeros;
    }
  }

  Parts byFormula(Builder& e, NodeRef op, Nodes cotangents) {
    const Nodes results = nn::getOutputs(op);
    std::optional<Formula> formula = formulas_.find(
        op, active_, [&](NodeRef result) { return bool(cotangents[nn::getResultIndex(result)]); });
    if (!formula) throw NeedsLowering();
    const Statement& statement = *formula->statement;
    const bool isList = statement.cotangents.front().kind == Term::Kind::Rest;
    if (!isList && statement.cotangents.size() != results.size()) throw NeedsLowering();
    defineAll(e, results, cotangents);
    formula->bindGradients(cotangents, results);
    const bool mayBroadcast = std::ranges::count_if(formula->operands(), isScriptTensor) > 1;
    ScriptTerms terms(e, formula->bindings);
    Parts parts;
    for (const rules::detail::Slot slot : statement.operands) {
      for (const NodeRef value : formula->valuesOf(slot)) {
        if (!isActive(value)) continue;
        const Term& entry = *formula->entryFor(slot);
        if (isZero(entry)) continue;
        if (!isScriptTensor(value)) throw NeedsLowering();
        NodeRef part = terms.build(entry);
        if (mayBroadcast) {
          part = addScriptOp(e, "aten::_grad_sum_to_size",
                             {part, addScriptOp(e, "aten::size", {value}, "int[]")});
        }
        parts.emplace_back(value, part);
      }
    }
    return parts;
  }

  /// The branch that was taken is computed again, and swept.
  Parts ofIf(Builder& e, NodeRef op, Nodes cotangents) {
    Nodes read = readInside(op);
    std::erase_if(read, [&](NodeRef value) { return !isActive(value); });
    if (!std::ranges::all_of(read, isScriptTensor) || blocksOf(op).size() != 2)
      throw NeedsLowering();
    defineAll(e, nn::getOutputs(op), cotangents);
    const NodeRef choice = e.begin(nn::getDef(op), nn::getInputs(op));
    for (const auto& branch : blocksOf(op)) {
      Builder inner = e.addBlock(choice, branch->name());
      Cloner cloner;
      for (const NodeRef value : readInside(op)) cloner.map(value, copyIfConstant(inner, value));
      const Nodes results = copyUngrouped(inner, cloner, *branch);
      if (results.size() != cotangents.size()) throw NeedsLowering();
      active_.spread(inner.block());
      const Nodes ops = inner.block().operators();
      Gradients gradients;
      for (std::size_t index = 0; index < results.size(); ++index) {
        if (cotangents[index]) accumulate(inner, gradients, results[index], cotangents[index]);
      }
      sweep(inner, ops, gradients);
      for (const NodeRef value : read)
        inner.output(gradients.contains(value) ? gradients.at(value)
                                               : addScriptZeros(inner, value));
    }
    Parts parts;
    for (const NodeRef value : read) parts.emplace_back(value, addScriptResult(e, choice));
    return parts;
  }

  rules::RuleSet rules_;
  Formulas formulas_;
  Activity active_;
};

Joint differentiated(const NNModule& source, const GradOptions& options) {
  Joint joint{.module = flatCopy(source)};
  NNModule& module = joint.module;
  eraseDead(module);
  const Nodes inputs = module.inputs(), outputs = module.outputs();
  const Nodes wanted = pickWanted(module, options, frozenInputs(source));
  const auto isList = [](NodeRef value) { return script::spelledType(value).ends_with("[]"); };
  if (!std::ranges::all_of(wanted, isScriptTensor) || std::ranges::any_of(outputs, isList))
    throw NeedsLowering();
  joint.inputCount = inputs.size();
  joint.outputCount = outputs.size();
  const Nodes ops = module.body().operators();
  ScriptBackward backward(module, wanted, options.rules);
  Builder e(module);
  NewNames names(module);
  Gradients gradients;
  for (const std::size_t index : pickSeeded(module, options)) {
    if (!backward.isActive(outputs[index])) continue;
    if (!isScriptTensor(outputs[index])) throw NeedsLowering();
    joint.seeded.push_back(index);
    const NodeRef cotangent = inputLike(e, outputs[index]);
    nn::get<Tensor>(cotangent)->setName(names.take(nn::getName(outputs[index]) + "_grad"));
    backward.accumulate(e, gradients, outputs[index], cotangent);
  }
  backward.sweep(e, ops, gradients);
  for (const NodeRef input : wanted) {
    if (!gradients.contains(input)) continue;
    joint.wanted.push_back(
        static_cast<std::size_t>(std::ranges::find(inputs, input) - inputs.begin()));
    const NodeRef gradient = gradients.at(input);
    if (nn::getName(gradient).empty())
      nn::get<Tensor>(gradient)->setName(names.take(nn::getName(input) + "_grad"));
    e.output(gradient);
  }
  joint.extraInputs = backward.extraInputs;
  eraseDead(module);
  return joint;
}

}  // namespace

std::optional<Joint> jointScript(const NNModule& source, const GradOptions& options) {
  if (speaksOfLowered(source, options)) return std::nullopt;
  try {
    return differentiated(source, options);
  } catch (const NeedsLowering&) {
    return std::nullopt;
  }
}

void specializeScripts(Gradient& pair, const std::vector<bool>& isDefined) {
  NNModule f = transforms::lowerScript(pair.f), df = emptyLike(pair.df);
  repr::detail::Editor::continueDims(df, f);
  // What lowering has learned of the forward values holds for their gradients and copies.
  std::unordered_map<std::string, NodeRef> inputs;
  for (const NodeRef input : f.inputs()) inputs.emplace(nn::getName(input), input);
  Nodes likes;
  for (const std::size_t index : pair.df_input_vjps) likes.push_back(f.outputs().at(index));
  for (const std::size_t index : pair.df_input_captured_inputs)
    likes.push_back(inputs[nn::getName(pair.f.inputs().at(index))]);
  for (const std::size_t index : pair.df_input_captured_outputs)
    likes.push_back(f.outputs().at(index));

  Builder e(df);
  Cloner cloner;
  std::unordered_set<NodeRef> undefined;
  std::vector<std::size_t> given, kept;
  for (std::size_t index = 0; index < likes.size(); ++index) {
    const NodeRef input = pair.df.inputs().at(index);
    if (index < isDefined.size() && !isDefined[index]) {
      undefined.insert(input);
      cloner.map(input, addScriptOp(e, "prim::AutogradZero", {}));
      continue;
    }
    if (index < pair.df_input_vjps.size()) given.push_back(pair.df_input_vjps[index]);
    const NodeRef copy = inputLike(e, input);
    if (likes[index]) nn::get<Tensor>(copy)->setType(nn::getType(likes[index]));
    cloner.map(input, copy);
  }
  const auto isUndefined = [&](NodeRef value) { return undefined.contains(value); };
  for (const NodeRef op : pair.df.body().operators()) {
    cloner.cloneOperator(e, op);
    if (!nn::hasInputs(op) || !std::ranges::all_of(nn::getInputs(op), isUndefined)) continue;
    for (const NodeRef result : nn::getOutputs(op)) undefined.insert(result);
  }
  for (std::size_t index = 0; const NodeRef output : pair.df.outputs()) {
    const std::size_t owner = pair.df_output_vjps[index++];
    if (isUndefined(output)) continue;
    kept.push_back(owner);
    e.output(cloner.valueFor(e, output));
  }
  pair.df = transforms::lowerScript(df);
  transforms::optimize(pair.df, {.passes = {"clean"}});
  pair.f = std::move(f);
  pair.df_input_vjps = std::move(given);
  pair.df_output_vjps = std::move(kept);
}

}  // namespace nom::autodiff
