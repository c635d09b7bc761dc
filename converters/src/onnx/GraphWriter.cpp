#include "GraphWriter.h"

#include <algorithm>
#include <cctype>

#include "Attributes.h"
#include "Notes.h"
#include "Spelling.h"
#include "Types.h"
#include "Wire.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Opsets.h"
#include "nomnigraph/Internal/Schemas.h"

namespace nom::onnx {
namespace {

using namespace repr;

std::string encodeValueInfo(std::string_view name, const Tensor& tensor,
                            bool trustDeclared = true) {
  const Tensor::Preserved& preserved = tensor.getPreserved();
  const bool isDeclared = trustDeclared && !preserved.declaredType.empty();
  const std::string encoded = isDeclared ? preserved.declaredType : encodeType(tensor.getType());
  std::string info;
  putBytes(info, value_info::kName, name);
  if (!encoded.empty()) putBytes(info, value_info::kType, encoded);
  return info + preserved.notes;
}

std::string constantNode(std::string_view name, const TensorData& data) {
  std::string message;
  putBytes(message, node::kOutput, name);
  putBytes(message, node::kOpType, "Constant");
  putBytes(message, node::kAttribute, encodeAttribute({"value", data}));
  return message;
}

std::string identityNode(std::string_view name, std::string_view source) {
  std::string message;
  putBytes(message, node::kInput, source);
  putBytes(message, node::kOutput, name);
  putBytes(message, node::kOpType, "Identity");
  return message;
}

std::string stemOf(NodeRef value) {
  if (!nn::getName(value).empty()) return nn::getName(value);
  if (!nn::hasProducer(value)) return nn::getConstant(value) ? "const" : "input";
  std::string stem(nn::getDef(nn::getProducer(value)).shortName());
  for (char& c : stem) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return stem;
}

}  // namespace

GraphWriter::GraphWriter(const NNModule& module)
    : module_(module), names_(module.dataFlow.topology().nodeIdBound()), isRead_(names_.size()) {
  std::vector<NodeRef> values, keepers;
  for (const NodeId id : module.dataFlow.topology().nodes()) {
    const NodeRef node = module.dataFlow.node(id);
    if (!nn::is<Tensor>(node)) {
      if (nn::isOperator(node, namedOperator())) keepers.push_back(node);
      if (nn::get<Instruction>(node)->getBlock()) continue;
      fail("{} is in the graph but in no block; add operators with a Builder", nn::describe(node));
    }
    if (!nn::isAbsent(node)) values.push_back(node);
  }
  isTaken_ = NameMap<bool>(values.size());
  for (const NodeRef value : module.inputs()) claimName(value, true);
  for (const NodeRef value : module.outputs()) claimName(value, true);
  for (const NodeRef op : keepers) claimNamesInNotes(op);
  for (const NodeRef value : values) claimName(value, false);
  for (const NodeRef value : values) {
    if (nameOf(value).empty()) names_[value.id()] = freshName(stemOf(value));
  }
}

void GraphWriter::claimName(NodeRef value, bool mustKeep) {
  const std::string& name = nn::getName(value);
  if (name.empty() || !nameOf(value).empty()) return;
  if (!std::exchange(isTaken_[name], true)) {
    names_[value.id()] = name;
  } else if (mustKeep) {
    fail("two inputs or outputs are both named '{}'", name);
  }
}

void GraphWriter::claimNamesInNotes(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const std::vector<NodeRef> values = nn::getInputs(op);
  const auto* names = std::get_if<Strings>(&data.getAttribute("names"));
  if (!names || names->size() != values.size()) fail("prim::Named needs a name for each operand");
  for (std::size_t index = 0; const std::string& name : *names) {
    const NodeRef value = values[index++];
    if (std::exchange(isTaken_[name], true)) continue;
    if (nameOf(value).empty()) {
      names_[value.id()] = name;
    } else {
      aliases_.emplace_back(name, value);
    }
    read(value);
  }
  if (const auto* unlisted = std::get_if<Strings>(&data.getAttribute("unlisted")))
    unlisted_.insert(unlisted->begin(), unlisted->end());
}

std::string_view GraphWriter::freshName(std::string_view stem) {
  std::string name;
  while (name.empty() || isTaken_.find(name)) name = fmt::format("{}_{}", stem, serial_++);
  isTaken_[madeUp_.emplace_back(std::move(name))] = true;
  return madeUp_.back();
}

std::string_view GraphWriter::read(NodeRef value) {
  isRead_[value.id()] = true;
  return nameOf(value);
}

void GraphWriter::putMainGraph(std::string& out, bool weightsAreInputs) {
  putInterface(out, module_.body(), putNodes(out, graph::kNode, module_.body()));
  for (const auto& [name, value] : aliases_) {
    if (nn::getConstant(value) && !weightsAreInputs) {
      initializers_.emplace_back(name, value);
    } else {
      putBytes(out, graph::kNode, identityNode(name, nameOf(value)));
    }
  }
  for (const NodeId id : module_.dataFlow.topology().nodes()) {
    const NodeRef node = module_.dataFlow.node(id);
    if (!nn::is<Tensor>(node)) continue;
    const Tensor& tensor = *nn::get<Tensor>(node);
    if (tensor.getDefault() && nn::getDefiningBlock(node) == &module_.body())
      initializers_.emplace_back(nameOf(node), node);
    // One that has users and was not read has become an attribute, or a block's own Constant.
    if (!tensor.getConstant() || (node->getOutDegree() > 0 && !isRead_[id])) continue;
    initializers_.emplace_back(nameOf(node), node);
    if (weightsAreInputs) {
      putBytes(out, graph::kInput, encodeValueInfo(nameOf(node), tensor, false));
    } else if (!tensor.getPreserved().notes.empty() && !nn::isReturnedBy(node, module_.body())) {
      putBytes(out, graph::kValueInfo, encodeValueInfo(nameOf(node), tensor, false));
    }
  }
}

void GraphWriter::putFunctionBody(std::string& out) {
  isFunction_ = true;
  std::string nodes;
  const std::vector<std::string_view> results = putNodes(nodes, function::kNode, module_.body());
  for (const NodeRef input : module_.inputs()) putBytes(out, function::kInput, nameOf(input));
  for (const std::string_view name : results) putBytes(out, function::kOutput, name);
  for (const NodeRef node : module_.dataFlow.getMutableNodes()) {
    if (isRead_[node.id()] && nn::getConstant(node)) {
      putBytes(out, function::kNode, constantNode(nameOf(node), *nn::getConstant(node)));
    }
  }
  out += nodes;
}

std::string GraphWriter::encodeBlock(const Block& block) {
  std::string message, nodes;
  const std::vector<std::string_view> results = putNodes(nodes, graph::kNode, block);
  if (nn::hasTrait(block.owner(), Trait::Unknown)) putOwnConstants(message, block);
  message += nodes;
  putInterface(message, block, results);
  for (const NodeRef parameter : block.parameters()) {
    if (const TensorData* data = nn::get<Tensor>(parameter)->getDefault()) {
      putBytes(message, graph::kInitializer, encodeTensor(nameOf(parameter), *data));
    }
  }
  return message;
}

void GraphWriter::putOwnConstants(std::string& out, const Block& block) {
  const auto isInside = [&](NodeRef user) {
    return nn::get<Instruction>(user)->getBlock() == &block;
  };
  for (const NodeRef op : block.operators()) {
    for (const NodeRef value : nn::getInputs(op)) {
      if (nn::getConstant(value) && std::ranges::all_of(nn::getConsumers(value), isInside) &&
          !nn::isReturnedBy(value, module_.body()) && isRead_[value.id()]) {
        isRead_[value.id()] = false;
        putBytes(out, graph::kNode, constantNode(nameOf(value), *nn::getConstant(value)));
      }
    }
  }
}

void GraphWriter::putInterface(std::string& out, const Block& block,
                               const std::vector<std::string_view>& results) {
  if (findBytes(block.preserved, graph::kName).empty()) {
    putBytes(out, graph::kName, block.owner() ? block.name() : "main");
  }
  out += block.preserved;
  for (const NodeRef parameter : block.parameters()) {
    if (unlisted_.contains(nameOf(parameter))) continue;
    putBytes(out, graph::kInput, encodeValueInfo(nameOf(parameter), *nn::get<Tensor>(parameter)));
  }
  for (std::size_t index = 0; const NodeRef result : block.results()) {
    putBytes(out, graph::kOutput, encodeValueInfo(results[index++], *nn::get<Tensor>(result)));
  }
}

std::vector<std::string_view> GraphWriter::putNodes(std::string& out, Tag tag, const Block& block) {
  std::string message, infos;
  for (const NodeRef op : block.operators()) {
    if (nn::isOperator(op, namedOperator())) continue;
    message.clear();
    encodeNode(message, op);
    putBytes(out, tag, message);
    for (const EdgeId edge : op.topology().outEdges(op.id())) {
      const NodeRef result = op.sibling(op.topology().head(edge));
      const Tensor& tensor = *nn::get<Tensor>(result);
      if (!tensor.isAnnotated() || nn::isReturnedBy(result, block)) continue;
      putBytes(infos, graph::kValueInfo, encodeValueInfo(nameOf(result), tensor));
    }
  }

  std::vector<std::string_view> names;
  for (const NodeRef result : block.results()) {
    // Only a main graph may give out what it did not make; a loop's body also what it was given.
    const bool isOwn = nn::getDefiningBlock(result) == &block;
    if (block.owner() ? isOwn : !isFunction_ || nn::hasProducer(result)) {
      names.push_back(read(result));
      continue;
    }
    names.push_back(freshName(stemOf(result)));
    const TensorData* data = nn::getConstant(result);
    putBytes(out, tag,
             data ? constantNode(names.back(), *data) : identityNode(names.back(), read(result)));
  }
  if (tag == graph::kNode) out += infos;
  return names;
}

void GraphWriter::encodeNode(std::string& message, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  if (def.has(Trait::Internal)) fail("{} has no form in ONNX", nn::describe(op));
  if (const std::string why = whyTypesBreak(op, module_.opset); !why.empty())
    fail("{} cannot be written: {}", nn::describe(op), why);
  const Spelling spelling = spellAtOpset(op, module_.opset);
  for (const NodeRef operand : spelling.operands) putBytes(message, node::kInput, read(operand));
  for (const EdgeId edge : op.topology().outEdges(op.id())) {
    putBytes(message, node::kOutput, names_[op.topology().head(edge)]);
  }
  // A rule may ask for fewer results than ONNX requires, as of a TopK.
  const Schema* schema = def.isStandard() ? schemaAt(schemasOf(def), module_.opset) : nullptr;
  for (std::size_t index = op->getOutDegree(); schema && index < schema->results.size(); ++index) {
    if (schema->results[index].count == OperandDef::Count::One)
      putBytes(message, node::kOutput, freshName("unused"));
  }
  if (!data.getLabel().empty()) putBytes(message, node::kName, data.getLabel());
  putBytes(message, node::kOpType, def.shortName());
  for (const Attribute& each : spelling.attributes)
    putBytes(message, node::kAttribute, encodeAttribute(each));
  putBlocks(message, data);
  if (!def.domain().empty()) putBytes(message, node::kDomain, def.domain());
  message += data.getPreserved();
}

void GraphWriter::putBlocks(std::string& message, const NeuralNetOperator& op) {
  const auto blocks = op.getBlocks();
  for (std::size_t index = 0; index < blocks.size();) {
    const std::string& name = blocks[index]->name();
    const bool isList = name.ends_with(kListSuffix);
    const Tag field = isList ? attribute::kGraphs : attribute::kGraph;
    std::string encoded;
    putBytes(encoded, attribute::kName, isList ? name.substr(0, name.rfind(kListSuffix)) : name);
    putBytes(encoded, field, encodeBlock(*blocks[index++]));
    while (isList && index < blocks.size() && blocks[index]->name() == name) {
      putBytes(encoded, field, encodeBlock(*blocks[index++]));
    }
    putInteger(encoded, attribute::kType, attribute::typeOf(field));
    putBytes(message, node::kAttribute, encoded);
  }
}

}  // namespace nom::onnx
