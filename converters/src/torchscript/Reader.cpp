// From the tree of a text to a module.
#include <algorithm>
#include <unordered_map>

#include "Literals.h"
#include "ModelNotes.h"
#include "nomnigraph/Converters/TorchScript.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Opsets.h"
#include "nomnigraph/Internal/PlainText.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::torchscript {
namespace {

using namespace repr;
using repr::detail::Editor;
using Scope = std::unordered_map<std::string, NodeRef>;

constexpr std::string_view kOnnxPrefix = "onnx::";

/// Gives an error without a place this one.
template <typename Work>
decltype(auto) at(const char* place, const Work& work) {
  try {
    return work();
  } catch (const SyntaxError&) {
    throw;
  } catch (const Error& error) {
    throw SyntaxError(place, error.what());
  }
}

Type resultTypeOf(const OpSyntax& op) {
  return op.results.size() == 1 ? op.results[0].type.type : Type();
}

/// The text does not say which of the axes with one name a size comes from. Inference does.
Type withoutNames(const Type& type) {
  if (!type.hasRank()) return type;
  Dims dims = type.dims();
  std::ranges::replace_if(dims, std::not_fn(&Dim::isConstant), Dim());
  return {type.dtype(), std::move(dims)};
}

/// Looks names up, and leaves what an operator means to the two kinds of text.
class Reader {
 public:
  virtual ~Reader() = default;

  void readBlock(Builder& builder, const BlockSyntax& block, Scope& scope) {
    for (const ValueSyntax& each : block.parameters) {
      if (each.name.empty()) throw SyntaxError(each.place, "a parameter cannot be None");
      const Type type = Editor::withOwnSizes(builder.module(), each.type.type, sizeNames_);
      define(each, builder.input(each.name, type), scope);
    }
    for (const OpSyntax& op : block.ops) {
      std::vector<NodeRef> operands;
      operands.reserve(op.operands.size());
      for (const ValueSyntax& each : op.operands) operands.push_back(find(builder, each, scope));
      const auto results = at(op.place, [&] { return readOperator(builder, op, operands, scope); });
      for (std::size_t index = 0; const ValueSyntax& each : op.results) {
        define(each, results[index++], scope);
      }
    }
    for (const ValueSyntax& each : block.results) {
      if (each.name.empty()) throw SyntaxError(each.place, "a block cannot give None");
      builder.output(find(builder, each, scope));
    }
    for (const ValueSyntax& each : block.parameters) scope.erase(each.name);
    for (const OpSyntax& op : block.ops) {
      for (const ValueSyntax& each : op.results) scope.erase(each.name);
    }
  }

 protected:
  /// Returns one value for each result of `op`.
  virtual std::vector<NodeRef> readOperator(Builder& builder, const OpSyntax& op,
                                            const std::vector<NodeRef>& operands, Scope& scope) = 0;
  virtual void describe(const ValueSyntax& syntax, NodeRef value) = 0;

  static std::vector<NodeRef> addResults(Builder& builder, const OpSyntax& syntax, NodeRef op) {
    const bool isInferred = !nn::hasTrait(op, Trait::Unknown);
    for (const ValueSyntax& each : syntax.results) {
      const Type type = each.name.empty() ? Type::absent()
                        : isInferred      ? withoutNames(each.type.type)
                                          : each.type.type;
      Editor::addResult(builder, op, std::make_unique<Tensor>(each.name, type));
    }
    return nn::getOutputs(op);
  }

 private:
  void define(const ValueSyntax& syntax, NodeRef value, Scope& scope) {
    if (syntax.name.empty()) return;
    if (!scope.emplace(syntax.name, value).second) {
      throw SyntaxError(syntax.place, fmt::format("%{} is defined twice", printable(syntax.name)));
    }
    at(syntax.place, [&] { describe(syntax, value); });
  }

  static NodeRef find(Builder& builder, const ValueSyntax& use, const Scope& scope) {
    if (use.name.empty()) return builder.absent();
    if (const auto found = scope.find(use.name); found != scope.end()) return found->second;
    throw SyntaxError(use.place, fmt::format("%{} is not defined here", printable(use.name)));
  }

  std::set<std::string> sizeNames_;
};

class ScriptReader final : public Reader {
  std::vector<NodeRef> readOperator(Builder& builder, const OpSyntax& syntax,
                                    const std::vector<NodeRef>& operands, Scope& scope) override {
    auto& def = operators_[syntax.kind];
    if (!def) def = script::defineScriptOperator(syntax.kind);
    const NodeRef op =
        Editor::addOperator(builder, NeuralNetOperator::create(*def, attributes(syntax)), operands);
    script::setOrigin(op, {syntax.line, syntax.tail});
    for (std::size_t index = 0; const BlockSyntax& block : syntax.blocks) {
      Builder inner = builder.addBlock(op, fmt::format("block{}", index++));
      readBlock(inner, block, scope);
    }
    if (syntax.subgraph) {
      Builder inner = builder.addBlock(op, std::string(script::kSubgraph));
      Scope own;
      readBlock(inner, *syntax.subgraph, own);
    }
    return addResults(builder, syntax, op);
  }

  static Attributes attributes(const OpSyntax& op) {
    Attributes all;
    for (const AttributeSyntax& each : op.attributes) {
      AttributeValue value;
      try {
        value = readLiteral(each.value, resultTypeOf(op)).value;
      } catch (const SyntaxError&) {
        // PyTorch prints much that cannot be read back, such as <Tensor>. It stays as text.
        value = std::monostate();
      }
      all.push_back({each.name, std::move(value), tidy(each.value)});
    }
    return all;
  }

  void describe(const ValueSyntax& syntax, NodeRef value) override {
    script::setSpelledType(value, syntax.type.text);
  }

  std::unordered_map<std::string, std::shared_ptr<const OpDef>> operators_;
};

class ModelReader final : public Reader {
 public:
  ModelReader(const FileSyntax& file, NNModule& module, const Registry& registry)
      : notes_(file, module, registry), module_(module), registry_(registry) {}
  void finish() const { notes_.requireAllUsed(); }

 private:
  std::vector<NodeRef> readOperator(Builder& builder, const OpSyntax& syntax,
                                    const std::vector<NodeRef>& operands, Scope& scope) override {
    const bool isStandard = !syntax.isQuoted && syntax.kind.starts_with(kOnnxPrefix);
    const std::string name = syntax.kind.substr(isStandard ? kOnnxPrefix.size() : 0);
    if (isStandard && name == "Constant") return {readConstant(builder, syntax)};
    const OpDef* row = syntax.isQuoted ? nullptr : registry_.find(name, module_.opset);
    // The model's own function comes first.
    if (row && !row->isStandard() && !notes_.functionOrUnknown(syntax, name).preserved.empty())
      row = nullptr;
    if (row &&
        !whatIsUnread(*row, attributes(syntax, *row), operands, syntax.results.size()).empty())
      row = nullptr;
    const OpDef& def = row ? *row : notes_.functionOrUnknown(syntax, name);

    auto created = NeuralNetOperator::create(def, attributes(syntax, def));
    checkCounts(def, operands.size(), syntax.results.size());
    if (row) {
      checkSignature(*created, operands);
      checkOpset(*created, operands, module_.opset);
      if (syntax.blocks.size() != def.blocks.size()) {
        fail("{} takes {}", name, plural(def.blocks.size(), "block"));
      }
    }
    const NodeRef op = Editor::addOperator(builder, std::move(created), operands);
    for (std::size_t index = 0; const BlockSyntax& block : syntax.blocks) {
      Builder inner = builder.addBlock(op, notes_.blockName(syntax, def, index++));
      readBlock(inner, block, scope);
    }
    notes_.describeOperator(syntax, op);
    std::vector<NodeRef> results = addResults(builder, syntax, op);
    if (isStrict() && !builder.block().owner()) {
      inferTypes(module_, op);
    } else {
      tryInferTypes(module_, op);
    }
    return results;
  }

  NodeRef readConstant(Builder& builder, const OpSyntax& op) const {
    if (op.results.size() != 1 || op.results[0].name.empty() || op.attributes.size() != 1 ||
        !op.operands.empty() || !op.blocks.empty()) {
      fail("onnx::Constant has one result and one attribute, as in [value={{1., 2.}}]");
    }
    const std::string& name = op.results[0].name;
    const std::string_view text = op.attributes[0].value;
    if (text == "<Sparse>")
      return module_.dataFlow.createNode(std::make_unique<Tensor>(name, resultTypeOf(op)));
    const TensorData data =
        text == "<Tensor>"
            ? notes_.data(name)
            : constantOf({readLiteral(text, resultTypeOf(op))}).value_or(TensorData());
    if (!data) fail("the text does not give the elements of %{}", printable(name));
    return builder.constant(data, name);
  }

  static Attributes attributes(const OpSyntax& op, const OpDef& def) {
    Attributes all;
    for (const AttributeSyntax& each : op.attributes) {
      Attribute& attribute = all.emplace_back(readLiteral(each.value));
      attribute.name = each.name;
      requireProtobuf(attribute.preserved, each.value);
      AttributeValue& value = attribute.value;
      const AttributeDef* known = def.findAttribute(each.name);
      const auto* integer = std::get_if<std::int64_t>(&value);
      if (integer && known && known->kind == AttributeKind::Float) {
        value = static_cast<double>(*integer);
      }
      // ONNX has them as float32, and the text has only that many digits.
      if (auto* number = std::get_if<double>(&value)) *number = static_cast<float>(*number);
      if (auto* numbers = std::get_if<Floats>(&value)) {
        for (double& number : *numbers) number = static_cast<float>(number);
      }
    }
    return all;
  }

  void describe(const ValueSyntax& syntax, NodeRef value) override {
    Tensor& tensor = *nn::get<Tensor>(value);
    if (tensor.isParameter()) {
      if (const TensorData data = notes_.data(syntax.name)) tensor.setData(data);
    } else if (isStrict() && syntax.type.type.differsFrom(tensor.getType())) {
      fail("%{} is declared as {}, but is {}", printable(syntax.name), syntax.type.text,
           spell(tensor.getType()));
    }
    notes_.describeValue(value);
  }

  /// What came from an ONNX file may be as wrong as that file, and must still open.
  bool isStrict() const { return module_.info.irVersion == 0; }

  NotesReader notes_;
  NNModule& module_;
  const Registry& registry_;
};

NNModule readModule(const FileSyntax& file, const Registry& registry) {
  NNModule module;
  Builder builder(module);
  Scope scope;
  if (file.isScript) {
    script::markAsScript(module);
    ScriptReader().readBlock(builder, file.graph, scope);
  } else {
    ModelReader reader(file, module, registry);
    reader.readBlock(builder, file.graph, scope);
    reader.finish();
  }
  return module;
}

}  // namespace
}  // namespace nom::torchscript

nom::repr::NNModule nom::converters::parseIrText(std::string_view text, const std::string& fileName,
                                                 const repr::Registry& registry) {
  const std::string plain = plainText(text, fileName);
  try {
    return torchscript::readModule(torchscript::parse(plain), registry);
  } catch (const torchscript::SyntaxError& error) {
    fail("{}: {}", torchscript::describePlace(fileName, plain, error.place()), error.what());
  }
}
