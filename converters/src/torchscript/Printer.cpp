// From a module to IR text. The recursion follows blocks, whose nesting is bounded.
#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "Literals.h"
#include "ModelNotes.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"
#include "onnx/Composites.h"
#include "onnx/Spelling.h"

namespace nom::torchscript {
namespace {

using namespace repr;

std::string spellName(const std::string& name) { return isWord(name) ? name : quote(name); }

/// Prints one graph, which has its own names: the body of a module, or a subgraph of a script.
class Printer {
 public:
  Printer(const NNModule& module, const Block& graph, std::string& out)
      : module_(module), graph_(graph), isScript_(script::isScript(module)), out_(out) {
    collect(graph);
    if (!graph.owner()) {
      for (const NodeId id : module.dataFlow.topology().nodes()) {
        const NodeRef node = module.dataFlow.node(id);
        if (nn::is<Tensor>(node) && nn::getConstant(node) && node->getOutDegree() == 0) use(node);
      }
    }
    chooseNames();
  }

  void print() {
    out_ += "graph(" + definitions(graph_.parameters(), ",\n      ") + "):\n";
    for (const NodeRef value : constants_) printConstant(value);
    printOperators(graph_, "  ");
    out_ += "  return (" + uses(graph_.results()) + ")\n";
    for (std::size_t index = 0; const Block* subgraph : subgraphs_) {
      out_ += fmt::format("with {}_{} = ", nn::getName(subgraph->owner()), index++);
      Printer(module_, *subgraph, out_).print();
    }
    if (!isScript_) printNotes();
  }

 private:
  bool isSubgraph(const Block& block) const {
    return isScript_ && block.name() == script::kSubgraph;
  }

  void use(NodeRef value) {
    if (nn::isAbsent(value) || nn::getDefiningBlock(value)) return;
    if (!names_.try_emplace(value).second) return;
    constants_.push_back(value);
  }

  void collect(const Block& block) {
    values_.insert(values_.end(), block.parameters().begin(), block.parameters().end());
    for (const NodeRef op : block.operators()) {
      for (const NodeRef operand : nn::getInputs(op)) use(operand);
      for (const NodeRef result : nn::getOutputs(op)) {
        if (!nn::isAbsent(result)) values_.push_back(result);
      }
      for (const Block* inner : blocksInTextOrder(op)) {
        if (!isSubgraph(*inner)) collect(*inner);
      }
    }
    for (const NodeRef result : block.results()) use(result);
  }

  void chooseNames() {
    values_.insert(values_.begin() + std::ssize(graph_.parameters()), constants_.begin(),
                   constants_.end());
    std::unordered_set<std::string> taken;
    // Inputs and outputs have the first claim to theirs.
    for (const auto& group : {graph_.parameters(), graph_.results(), values_}) {
      for (const NodeRef value : group) {
        const std::string& name = nn::getName(value);
        std::string& chosen = names_[value];
        if (chosen.empty() && !name.empty() && taken.insert(name).second) chosen = name;
      }
    }
    std::size_t serial = 0;
    for (const NodeRef value : values_) {
      const std::string& own = nn::getName(value);
      for (std::string& chosen = names_[value]; chosen.empty();) {
        const std::string name = (own.empty() ? "" : own + ".") + std::to_string(serial++);
        if (taken.insert(name).second) chosen = name;
      }
    }
  }

  std::string nameOf(NodeRef value) const {
    if (nn::isAbsent(value)) return "None";
    const auto found = names_.find(value);
    if (found == names_.end()) fail("{} is used outside its graph", nn::describe(value));
    return "%" + spellName(found->second);
  }

  std::string uses(const std::vector<NodeRef>& values) const {
    return join(values, ", ", [&](NodeRef value) { return nameOf(value); });
  }

  std::string definitions(const std::vector<NodeRef>& values, std::string_view between) const {
    return join(values, between, [&](NodeRef value) {
      if (nn::isAbsent(value)) return nameOf(value);
      const bool isSpelled = isScript_ && !script::spelledType(value).empty();
      return nameOf(value) + " : " +
             (isSpelled ? script::spelledType(value) : spell(nn::getType(value)));
    });
  }

  std::string bracketed(const Attributes& attributes) const {
    const auto spellOne = [&](const Attribute& each) {
      const std::string start = spellName(each.name) + "=";
      if (isScript_ && !each.preserved.empty()) return start + each.preserved;
      if (!hasValue(each.value)) return start + "opaque(" + quote(each.preserved) + ")";
      return start + spell(each.value, !isScript_);
    };
    return attributes.empty() ? "" : "[" + join(attributes, ", ", spellOne) + "]";
  }

  /// One of ONNX Runtime's that has more than its definition is known by that again, and a user's
  /// own by its function.
  bool isBuiltIn(const OpDef& def) const {
    const OpDef* namesake = findOperator(def.name, module_.opset);
    return namesake && !namesake->has(Trait::Contrib);
  }

  std::string kindOf(const OpDef& def) const {
    std::string kind = def.domain().empty() ? "onnx::" + def.name : def.name;
    // In quotes, a name is not mistaken for a built-in operator, or for TorchScript's.
    const bool isMistakable = !isScript_ && !def.isStandard() &&
                              !def.has(Trait::Internal | Trait::Contrib) &&
                              (isScriptKind(def.name) || def.domain() == "onnx" ||
                               def.name == "Constant" || isBuiltIn(def));
    return isMistakable || !isWord(kind) ? quote(def.name) : kind;
  }

  void printConstant(NodeRef value) {
    const TensorData* data = nn::getConstant(value);
    std::string elements = data ? "<Tensor>" : "<Sparse>";
    if (data && (isScript_ || isShort(*data))) elements = spellElements(*data);
    out_ += fmt::format("  {} : {} = onnx::Constant[value={}]()\n", nameOf(value),
                        spell(nn::getType(value)), elements);
  }

  void printOperators(const Block& block, const std::string& indent) {
    for (const NodeRef op : block.operators()) {
      const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
      std::vector<const Block*> blocks = blocksInTextOrder(op);
      out_ += indent + definitions(nn::getOutputs(op), ", ") + " = " + kindOf(data.getDef());
      if (!blocks.empty() && isSubgraph(*blocks.back())) {
        out_ += fmt::format("_{}", subgraphs_.size());
        subgraphs_.push_back(blocks.back());
        blocks.pop_back();
      }
      // A user's operator becomes a function, which has no defaults.
      out_ +=
          bracketed(data.getDef().isFunction() ? onnx::spellAtOpset(op, module_.opset).attributes
                                               : data.getAttributes());
      out_ += "(" + uses(nn::getInputs(op)) + ")";
      if (isScript_) {
        out_ += script::originOf(op).tail;
      } else if (!data.getLabel().empty()) {
        out_ += ", scope: " + spellName(data.getLabel());
      }
      out_ += '\n';
      for (std::size_t index = 0; const Block* inner : blocks) {
        out_ += fmt::format("{}  block{}({}):\n", indent, index++,
                            definitions(inner->parameters(), ", "));
        printOperators(*inner, indent + "    ");
        out_ += fmt::format("{}    -> ({})\n", indent, uses(inner->results()));
      }
    }
  }

  void printNotes() {
    const auto printLine = [&](const std::string& subject, const Attributes& notes) {
      if (!notes.empty()) out_ += "with " + subject + bracketed(notes) + "\n";
    };
    printLine("model", notesOfModel(module_));
    NodeRef described;
    for (const NodeRef value : values_) {
      const NodeRef producer = nn::getProducer(value);
      printLine(nameOf(value), notesOfValue(value, producer && producer != described));
      described = producer;
    }
  }

  const NNModule& module_;
  const Block& graph_;
  bool isScript_;
  std::string& out_;
  /// In the order of the text.
  std::vector<NodeRef> values_, constants_;
  std::vector<const Block*> subgraphs_;
  std::unordered_map<NodeRef, std::string> names_;
};

}  // namespace
}  // namespace nom::torchscript

std::string nom::converters::printIrText(const repr::NNModule& module) {
  std::string text;
  const std::optional<repr::NNModule> inlined = onnx::withSpecialCallsInlined(module, true);
  const repr::NNModule& printed = inlined ? *inlined : module;
  torchscript::Printer(printed, printed.body(), text).print();
  return text;
}
