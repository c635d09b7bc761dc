// The Rewriter's steps that change a module's inputs, outputs and opset.
#include <algorithm>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::repr {

using detail::Editor;

void Rewriter::requireFreeName(const std::string& name, NodeRef value) const {
  const auto isTaken = [&](NodeRef other) { return other != value && nn::getName(other) == name; };
  if (name.empty()) fail("an input or an output needs a name");
  if (std::ranges::any_of(module_.inputs(), isTaken) ||
      std::ranges::any_of(module_.outputs(), isTaken))
    fail("the model has an input or an output '{}' already", name);
}

NodeRef Rewriter::addInput(std::string name, Type type, NodeRef like) {
  if (!name.empty()) requireFreeName(name, nullptr);
  const std::string change = fmt::format("adds the input '{}'", name);
  const NodeRef input = module_.dataFlow.createNode(
      std::make_unique<Tensor>(std::move(name), Editor::withIdentities(module_, std::move(type))));
  changeInterface(change, [&] { Editor::addParameter(module_.body(), input); }, input, like);
  return input;
}

void Rewriter::makeInput(NodeRef constant) {
  if (!has(constant) || !nn::getConstant(constant)) fail("makeInput: this is no constant");
  requireFreeName(nn::getName(constant), constant);
  changeInterface(fmt::format("makes {} an input", nn::describe(constant)),
                  [&] { Editor::addParameter(module_.body(), constant); });
}

void Rewriter::dropInput(NodeRef input) {
  if (std::ranges::count(module_.inputs(), input) == 0) fail("dropInput: this is no input");
  Tensor& tensor = *nn::get<Tensor>(input);
  const TensorData fallback = tensor.getDefault() ? *tensor.getDefault() : TensorData();
  if (!fallback && useCount(input) > 0)
    fail("the input {} is still in use; replace it first", nn::describe(input));
  changeInterface(fmt::format("drops the input {}", nn::describe(input)), [&] {
    Editor::removeParameter(module_.body(), input);
    fallback ? tensor.setData(fallback) : maybeDead_.push_back(input);
  });
}

NodeRef Rewriter::addOutput(NodeRef value, std::string name) {
  const Block* home = has(value) ? nn::getDefiningBlock(value) : nullptr;
  if (!has(value) || nn::isAbsent(value) || (home && home->owner()))
    fail("addOutput: '{}' must be a value of the model's body", name);
  requireFreeName(name, nn::isReturnedBy(value, module_.body()) ? nullptr : value);
  changeInterface(fmt::format("adds the output '{}'", name),
                  [&] { Builder(module_).output(value, name); });
  return module_.outputs().back();
}

void Rewriter::dropOutput(std::size_t index) {
  const NodeRef end = module_.body().terminator();
  if (index >= end->getInDegree()) fail("dropOutput: the model has no output {}", index);
  const auto edges = end->getInEdges();
  const EdgeRef edge = *std::next(edges.begin(), static_cast<std::ptrdiff_t>(index));
  changeInterface(fmt::format("drops the output {}", nn::describe(edge->tail())), [&] {
    maybeDead_.push_back(edge->tail());
    module_.dataFlow.deleteEdge(edge);
  });
}

void Rewriter::setOutputs(std::span<const NodeRef> values) {
  std::map<std::string_view, NodeRef> named;
  for (const NodeRef input : module_.inputs()) named.emplace(nn::getName(input), input);
  for (const NodeRef value : values) {
    const Block* home = has(value) ? nn::getDefiningBlock(value) : nullptr;
    if (!has(value) || nn::isAbsent(value) || (home && home->owner()))
      fail("setOutputs: each must be a value of the model's body");
    if (!nn::getName(value).empty() &&
        named.emplace(nn::getName(value), value).first->second != value)
      fail("two inputs or outputs would both be named '{}'", nn::getName(value));
  }
  if (std::ranges::equal(values, module_.outputs())) return;
  changeInterface("chooses other outputs", [&] {
    const NodeRef end = module_.body().terminator();
    while (end->getInDegree() > 0) module_.dataFlow.deleteEdge(*end->getInEdges().begin());
    for (const NodeRef value : values) Builder(module_).output(value);
  });
}

void Rewriter::rename(NodeRef value, std::string name) {
  if (!has(value) || !nn::is<Tensor>(value)) fail("rename: this is no value of the module");
  requireFreeName(name, value);
  changeInterface(fmt::format("renames {} to '{}'", nn::describe(value), name),
                  [&] { nn::get<Tensor>(value)->setName(name); });
}

void Rewriter::setOpset(int opset) {
  if (opset == module_.opset) return;
  changeInterface(fmt::format("changes the opset to {}", opset), [&] { module_.opset = opset; });
}

void Rewriter::eraseUnusedFunctions() {
  // Functions may call each other, so they go all together or not at all.
  const auto isCall = [](NodeRef op) { return !nn::getDef(op).preserved.empty(); };
  if (std::ranges::none_of(opsInOrder(), isCall)) module_.info.functions.clear();
}

}  // namespace nom::repr
