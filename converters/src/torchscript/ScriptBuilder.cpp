#include <algorithm>

#include "Types.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters {
namespace {

using namespace repr;
using repr::detail::Editor;

torchscript::TypeSyntax typeFrom(std::string_view text) {
  try {
    torchscript::Scanner in(text);
    torchscript::TypeSyntax type = torchscript::readType(in);
    if (!in.atEnd()) in.failExpecting("the end");
    return type;
  } catch (const Error& error) {
    fail("ScriptBuilder: '{}' is no type: {}", text, error.what());
  }
}

const NeuralNetOperator& operatorIn(const NNModule& module, NodeRef op) {
  if (!module.dataFlow.hasNode(op) || !nn::is<NeuralNetOperator>(op)) {
    fail("ScriptBuilder: this is no operator of the module");
  }
  return *nn::get<NeuralNetOperator>(op);
}

void renumber(const Block& block, std::size_t& count) {
  const auto number = [&](NodeRef value) {
    const std::string& name = nn::getName(value);
    if (name.empty() || torchscript::isDigits(name)) {
      nn::get<Tensor>(value)->setName(std::to_string(count));
    }
    ++count;
  };
  std::ranges::for_each(block.parameters(), number);
  for (const NodeRef op : block.operators()) {
    std::ranges::for_each(nn::getOutputs(op), number);
    for (const auto& inner : nn::get<NeuralNetOperator>(op)->getBlocks()) renumber(*inner, count);
  }
}

}  // namespace

ScriptBuilder::ScriptBuilder(NNModule& module)
    : builder_(module), valueCount_(std::make_shared<std::size_t>(0)) {
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node)) ++*valueCount_;
  }
  if (*valueCount_ > 0 && !script::isScript(module)) {
    fail("ScriptBuilder: the module must be empty, or a script; use a Builder for this one");
  }
  script::markAsScript(module);
}

std::string ScriptBuilder::nameOr(std::string name) {
  const std::size_t number = (*valueCount_)++;
  return name.empty() ? std::to_string(number) : std::move(name);
}

NodeRef ScriptBuilder::input(std::string_view type, std::string name) {
  const torchscript::TypeSyntax parsed = typeFrom(type);
  const NodeRef value = builder_.input(nameOr(std::move(name)), parsed.type);
  script::setSpelledType(value, parsed.text);
  return value;
}

NodeRef ScriptBuilder::op(std::string_view type, std::string_view kind,
                          const std::vector<NodeRef>& operands, Attributes attributes) {
  typeFrom(type);  // so that a bad one adds no operator
  return addResult(begin(kind, operands, std::move(attributes)), type);
}

NodeRef ScriptBuilder::begin(std::string_view kind, const std::vector<NodeRef>& operands,
                             Attributes attributes) {
  if (!torchscript::isWord(kind) || kind.find("::") == std::string_view::npos) {
    fail("ScriptBuilder: an operator is named like aten::add, not '{}'", kind);
  }
  return builder_.begin(*script::defineScriptOperator(kind), operands, std::move(attributes));
}

NodeRef ScriptBuilder::addResult(NodeRef op, std::string_view type, std::string name) {
  operatorIn(builder_.module(), op);
  const torchscript::TypeSyntax parsed = typeFrom(type);
  const NodeRef value = Editor::addResult(
      builder_, op, std::make_unique<Tensor>(nameOr(std::move(name)), parsed.type));
  script::setSpelledType(value, parsed.text);
  return value;
}

ScriptBuilder ScriptBuilder::addBlock(NodeRef op) {
  const std::size_t count = operatorIn(builder_.module(), op).getBlocks().size();
  ScriptBuilder inner = *this;
  inner.builder_ = builder_.addBlock(op, fmt::format("block{}", count));
  return inner;
}

void ScriptBuilder::eraseBlock(NodeRef op, std::size_t index) {
  const std::size_t count = operatorIn(builder_.module(), op).getBlocks().size();
  if (index >= count) {
    fail("eraseBlock: {} has {}, and no block {}", nn::describe(op), plural(count, "block"), index);
  }
  Editor::eraseBlock(builder_.module().dataFlow, op, index);
}

NNModule renumberedCopy(const NNModule& module) {
  NNModule copy = module.copy();
  std::size_t count = 0;
  renumber(copy.body(), count);
  return copy;
}

}  // namespace nom::converters
