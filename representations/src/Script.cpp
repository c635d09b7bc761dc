#include "nomnigraph/Internal/Script.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::repr::script {
namespace {

// No protobuf field starts with a zero byte.
constexpr std::string_view kMark("\0script", 7);

}  // namespace

bool isScript(const NNModule& module) { return module.body().preserved == kMark; }

void markAsScript(NNModule& module) { module.body().preserved = kMark; }

const std::string& spelledType(NodeRef value) {
  return nn::get<Tensor>(value)->getPreserved().declaredType;
}

void setSpelledType(NodeRef value, std::string type) {
  nn::get<Tensor>(value)->setPreserved({.declaredType = std::move(type)});
}

Origin originOf(NodeRef op) {
  const std::string& note = nn::get<NeuralNetOperator>(op)->getPreserved();
  Origin origin;
  const char* end = note.data() + note.size();
  origin.tail.assign(std::from_chars(note.data(), end, origin.line).ptr, end);
  return origin;
}

void setOrigin(NodeRef op, const Origin& origin) {
  nn::get<NeuralNetOperator>(op)->setPreserved(std::to_string(origin.line) + origin.tail);
}

bool changesOperand(std::string_view kind) {
  static constexpr std::array<std::string_view, 15> kOthers{
      "aten::append",  "aten::clear",    "aten::Delete",    "aten::extend",     "aten::insert",
      "aten::pop",     "aten::remove",   "aten::reverse",   "aten::update",     "aten::__iand__",
      "aten::__ior__", "aten::__ixor__", "aten::_set_item", "aten::setdefault", "prim::SetAttr"};
  return (kind.ends_with('_') && !kind.ends_with("__")) || std::ranges::count(kOthers, kind) > 0;
}

bool changesAnyValue(const NNModule& module) {
  return std::ranges::any_of(module.opsInOrder(),
                             [](NodeRef op) { return changesOperand(nn::getName(op)); });
}

const std::shared_ptr<const OpDef>& differentiableGraph() {
  static const std::shared_ptr<const OpDef> kDef = [] {
    OpDef def = *unknownOperator("prim::DifferentiableGraph");
    def.traits = Trait::Structural;
    def.body = [](const BodyCall& call) {
      const Block& block = call.op.getBlockNamed(kSubgraph);
      if (block.parameters().size() != call.operands.size())
        fail("its block needs a parameter for each operand");
      Cloner cloner(call.op);
      for (std::size_t index = 0; const NodeRef parameter : block.parameters())
        cloner.map(parameter, call.operands[index++]);
      return cloner.cloneOperators(call.builder, block);
    };
    return defineOperator(std::move(def));
  }();
  return kDef;
}

std::shared_ptr<const OpDef> defineScriptOperator(std::string_view kind) {
  OpDef def = *unknownOperator(kind);
  // A block may hold an operator with an effect.
  if (changesOperand(kind) || kind == "prim::If" || kind == "prim::Loop" ||
      kind == "prim::RaiseException" || kind == "prim::Print") {
    def.traits = def.traits | Trait::Effectful;
  }
  return defineOperator(std::move(def));
}

}  // namespace nom::repr::script
