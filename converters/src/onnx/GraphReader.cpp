#include "GraphReader.h"

#include <algorithm>
#include <ranges>

#include "ExternalData.h"
#include "Sparse.h"
#include "Spelling.h"
#include "Types.h"
#include "Wire.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::onnx {
namespace {

using namespace repr;
using repr::detail::Editor;

void preserveDeclaration(Tensor& tensor, std::string_view info, bool withType) {
  Tensor::Preserved preserved{.dataNotes = tensor.getPreserved().dataNotes,
                              .densify = tensor.getPreserved().densify};
  for (Fields field(info); field.next();) {
    if (field.tag() == value_info::kType) {
      if (withType) preserved.declaredType = field.bytes();
      if (withType) preserved.statedType = decodeType(field.bytes());
    } else if (field.tag() != value_info::kName) {
      preserved.notes += field.raw();
    }
  }
  tensor.setPreserved(std::move(preserved));
}

Type declaredType(std::string_view info) { return decodeType(findBytes(info, value_info::kType)); }

bool isStale(const Type& declared, const Type& inferred) {
  if (!declared.hasRank()) return declared.differsFrom(inferred);
  Dims sizes = declared.dims();
  std::ranges::replace_if(sizes, [](const Dim& dim) { return !dim.isConstant(); }, Dim());
  return Type(declared.dtype(), std::move(sizes)).differsFrom(inferred);
}

/// Applies what a graph declares of an inner value. Sizes in annotations go stale, so only the kind
/// and the element type are believed.
void applyDeclaration(NodeRef value, std::string_view info) {
  if (info.empty()) return;
  Tensor& tensor = *nn::get<Tensor>(value);
  const Type declared = declaredType(info);
  if (tensor.getType().dtype() == DType::Unknown) {
    tensor.setType(tensor.getType().hasRank() ? tensor.getType().withDType(declared.dtype())
                                              : declared.withoutSizes());
  }
  // Most say just what we would, and then there is nothing to keep.
  const Type& type = tensor.getType();
  const bool saysMore = declared.dtype() != type.dtype() || !declared.hasSameShape(type.byName());
  tensor.setAnnotated(true);
  preserveDeclaration(tensor, info, saysMore && !isStale(declared, tensor.getType()));
}

Type parameterType(const Block& block, const Type& declared, int opset) {
  if (!block.owner()) return declared;
  if (Type given = typeOfParameter(block.owner(), block.parameters().size(), opset);
      given.dtype() != DType::Unknown)
    return given;
  if (!nn::hasTrait(block.owner(), Trait::Loops)) return declared.withoutSizes();
  const std::size_t index = block.parameters().size();
  if (index < 2)
    return declared.hasRank() ? declared : Type(index == 0 ? DType::Int64 : DType::Bool, {});
  const NodeRef initial = nn::getInput(block.owner(), index);
  return (initial && declared.dtype() == DType::Unknown ? nn::getType(initial) : declared)
      .withoutSizes();
}

/// Whether the definition accounts for everything that the node has.
bool fitsDefinition(const OpDef& def, int opset, const std::vector<DecodedAttribute>& attributes) {
  return std::ranges::all_of(attributes, [&](const DecodedAttribute& each) {
    const std::string& name = each.attribute.name;
    if (!each.graphs.empty()) return !each.isList && std::ranges::count(def.blocks, name) > 0;
    if (const AttributeDef* known = def.findAttribute(name)) {
      return known->since <= opset && hasValue(each.attribute.value);
    }
    const std::optional<std::size_t> operand = def.findOperand(name);
    return operand && opset < def.operands[*operand].attributeBefore;
  });
}

/// A Constant node's doc string and metadata, as a tensor's.
std::string asTensorNotes(std::string_view nodeFields) {
  std::string notes;
  for (Fields field(nodeFields); field.next();) {
    if (field.tag() == node::kDocString) putBytes(notes, tensor::kDocString, field.bytes());
    if (field.tag() == node::kMetadata) putBytes(notes, tensor::kMetadata, field.bytes());
  }
  return notes;
}

}  // namespace

void GraphReader::readGraph(Builder& builder, GraphMessage& graph, const NamedInNotes& named) {
  scopes_.emplace_back(graph.nodes.size() + graph.initializers.size() + graph.inputs.size());
  for (const Views* infos : {&graph.valueInfos, &graph.outputs}) {
    for (const std::string_view info : *infos) {
      scopes_.back()[findBytes(info, value_info::kName)].declaration = info;
    }
  }
  builder.block().preserved = withDataInside(graph.rest, Message::Graph, context_.source);
  readInputs(builder, graph);
  Strings unlisted = addTrainedInputs(builder, named);
  readNodes(builder, graph.nodes);
  keepNamed(builder, named, std::move(unlisted));
  for (const std::string_view info : graph.outputs) {
    const std::string_view name = findBytes(info, value_info::kName);
    const NodeRef value = find(name);
    if (!value) fail("nothing produces the output '{}'", name);
    Tensor& tensor = *nn::get<Tensor>(value);
    if (!tensor.isParameter() && findHere(name)) {
      preserveDeclaration(tensor, info, true);
    }
    builder.output(value);
  }
  scopes_.pop_back();
}

void GraphReader::readFunction(Builder& builder, const Views& inputs, Views& nodes,
                               const Views& outputs) {
  scopes_.emplace_back();
  for (const std::string_view name : inputs) define(name, builder.input(std::string(name), Type()));
  readNodes(builder, nodes);
  for (const std::string_view name : outputs) {
    if (!find(name)) fail("nothing produces the output '{}'", name);
    builder.output(find(name));
  }
  scopes_.pop_back();
}

void GraphReader::readInputs(Builder& builder, const GraphMessage& graph) {
  std::set<std::string> sizeNames;
  const auto readParameter = [&](std::string_view info) {
    const std::string_view name = findBytes(info, value_info::kName);
    const Type type = parameterType(builder.block(), declaredType(info), module_.opset);
    const NodeRef value =
        builder.input(std::string(name), Editor::withOwnSizes(module_, type, sizeNames));
    preserveDeclaration(*nn::get<Tensor>(value), info, true);
    define(name, value);
  };
  // Below IR version 4 every initializer had to be listed as an input, and none is a default.
  const bool hasDefaults = context_.irVersion >= 4;
  if (hasDefaults) std::ranges::for_each(graph.inputs, readParameter);

  for (const std::string_view message : graph.initializers) {
    DecodedTensor decoded = decodeTensor(message, context_.source);
    NodeRef value = findHere(decoded.name);
    if (value && nn::get<Tensor>(value)->isParameter()) {
      nn::get<Tensor>(value)->setData(std::move(decoded.data));
    } else {
      value = builder.constant(std::move(decoded.data), std::string(decoded.name));
      applyDeclaration(value, define(decoded.name, value));
    }
    Tensor::Preserved preserved = nn::get<Tensor>(value)->getPreserved();
    preserved.dataNotes = std::move(decoded.notes);
    nn::get<Tensor>(value)->setPreserved(std::move(preserved));
  }
  for (const std::string_view message : graph.sparseInitializers) {
    const std::string_view name =
        findBytes(findBytes(message, sparse_tensor::kValues), tensor::kName);
    if (findHere(name)) continue;
    const SparseTensor sparse = decodeSparseTensor(message, context_.source);
    auto tensor = std::make_unique<Tensor>(
        std::string(name), Type(sparse.values.dtype(), {sparse.shape.begin(), sparse.shape.end()}));
    tensor->setPreserved({.densify = [sparse] { return sparse.dense(); }});
    define(name, module_.dataFlow.createNode(std::move(tensor)));
  }
  if (hasDefaults) return;
  for (const std::string_view info : graph.inputs) {
    if (!findHere(findBytes(info, value_info::kName))) readParameter(info);
  }
}

Strings GraphReader::addTrainedInputs(Builder& builder, const NamedInNotes& named) {
  Strings unlisted;
  for (const std::string& name : named.trained) {
    const NodeRef value = findHere(name);
    if (!value || !nn::getConstant(value)) continue;
    Editor::addParameter(builder.block(), value);
    unlisted.push_back(name);
  }
  return unlisted;
}

void GraphReader::keepNamed(Builder& builder, const NamedInNotes& named, Strings unlisted) {
  std::vector<NodeRef> values;
  Strings names;
  for (const std::string& name : named.all) {
    if (!findHere(name)) continue;
    values.push_back(findHere(name));
    names.push_back(name);
  }
  if (values.empty()) return;
  Attributes attributes{{"names", std::move(names)}};
  if (!unlisted.empty()) attributes.push_back({"unlisted", std::move(unlisted)});
  // It is no operator of the file's, so no opset is too old or too new for it.
  const NodeRef op = Editor::addOperator(
      builder, NeuralNetOperator::create(namedOperator(), std::move(attributes)), values);
  builder.finish(op, 1);
}

void GraphReader::readNodes(Builder& builder, Views& nodes) {
  const int depth = builder.block().depth();
  NodeMessage node;
  std::vector<NodeRef> operands;
  Views captures;
  bool isSorted = false;
  for (std::size_t index = 0; index < nodes.size();) {
    node.parse(nodes[index]);
    captures.clear();
    appendCaptures(node, depth, captures);
    operands.clear();
    std::string_view missing;
    for (const std::string_view name : node.inputs) {
      operands.push_back(name.empty() ? nullptr : find(name));
      if (!name.empty() && !operands.back()) missing = name;
    }
    for (const std::string_view name : captures) {
      if (!find(name)) missing = name;
    }
    if (missing.empty()) {
      readNode(builder, node, operands);
      ++index;
    } else if (isSorted) {
      fail("{} reads '{}', which nothing produces", node.describe(), missing);
    } else {
      // Nearly every file is in order, so sorting waits for the first node that is not.
      sortNodes(std::span(nodes).subspan(index), depth);
      isSorted = true;
    }
  }
}

bool GraphReader::readConstant(Builder& builder, const NodeMessage& node) {
  if (node.opType != "Constant" || !node.domain.empty() || !node.inputs.empty()) return false;
  if (node.attributes.size() != 1 || node.outputs.size() != 1) return false;
  const auto data =
      constantOf({decodeAttribute(node.attributes[0], context_.source, false).attribute});
  if (!data) return false;
  const NodeRef value = builder.constant(*data, std::string(node.outputs[0]));
  nn::get<Tensor>(value)->setPreserved({.dataNotes = asTensorNotes(node.rest)});
  applyDeclaration(value, define(node.outputs[0], value));
  return true;
}

void GraphReader::readNode(Builder& builder, const NodeMessage& node,
                           std::vector<NodeRef>& operands) {
  std::vector<DecodedAttribute> decoded;
  NodeRef op;
  try {
    if (node.opType.empty()) fail("it has no operator type");
    if (readConstant(builder, node)) return;
    for (NodeRef& operand : operands) {
      if (!operand) operand = builder.absent();
    }
    Attributes attributes;
    const auto decodeAll = [&](bool keepBytes) {
      decoded.clear();
      attributes.clear();
      for (const std::string_view each : node.attributes) {
        decoded.push_back(decodeAttribute(each, context_.source, keepBytes));
        if (decoded.back().graphs.empty()) attributes.push_back(decoded.back().attribute);
      }
    };
    const OpDef* def = registered(node);
    if (def) decodeAll(false);
    const bool isKnown =
        def && (def->has(Trait::Contrib)
                    ? attributes.size() == decoded.size() &&
                          whatIsUnread(*def, attributes, operands, node.outputs.size()).empty()
                    : fitsDefinition(*def, module_.opset, decoded) &&
                          toCurrentSpelling(builder, *def, operands, attributes));
    if (!isKnown) {
      def = &functionOrUnknown(node);
      decodeAll(true);
    }

    auto created = NeuralNetOperator::create(*def, std::move(attributes));
    if (isKnown) checkSignature(*created, operands);
    checkCounts(*def, operands.size(), node.outputs.size());
    created->setLabel(std::string(node.name));
    created->setPreserved(node.rest);
    op = Editor::addOperator(builder, std::move(created), operands);
  } catch (const Error& error) {
    fail("{}: {}", node.describe(), error.what());
  }

  for (const DecodedAttribute& each : decoded) {
    for (const std::string_view message : each.graphs) {
      GraphMessage graph;
      graph.merge(message);
      Builder inner = builder.addBlock(op, each.attribute.name + (each.isList ? kListSuffix : ""));
      readGraph(inner, graph);
    }
  }
  for (const std::string& name : nn::getDef(op).blocks)
    nn::get<NeuralNetOperator>(op)->getBlockNamed(name);
  readResults(builder, op, node);
}

void GraphReader::readResults(Builder& builder, NodeRef op, const NodeMessage& node) {
  declarations_.clear();
  for (const std::string_view name : node.outputs) {
    auto result =
        std::make_unique<Tensor>(std::string(name), name.empty() ? Type::absent() : Type());
    const NodeRef value = Editor::addResult(builder, op, std::move(result));
    declarations_.push_back(name.empty() ? "" : define(name, value));
  }
  tryInferTypes(module_, op);
  for (std::size_t index = 0; const EdgeId edge : op.topology().outEdges(op.id())) {
    applyDeclaration(op.sibling(op.topology().head(edge)), declarations_[index++]);
  }
}

const OpDef* GraphReader::registered(const NodeMessage& node) const {
  if (node.domain.empty()) {
    const OpDef* def = context_.registry.find(node.opType, module_.opset);
    return def && (def->isStandard() || def->has(Trait::Contrib)) ? def : nullptr;
  }
  const auto own = context_.operators.find({node.qualifiedName(), std::string(node.overload)});
  if (own != context_.operators.end() && !own->second->preserved.empty()) return nullptr;
  const OpDef* def = context_.registry.find(node.qualifiedName());
  return def && !def->has(Trait::Internal) ? def : nullptr;
}

const OpDef& GraphReader::functionOrUnknown(const NodeMessage& node) {
  auto& def = context_.operators[{node.qualifiedName(), std::string(node.overload)}];
  if (!def) def = unknownOperator(node.qualifiedName());
  return *def;
}

NodeRef GraphReader::find(std::string_view name) const {
  for (const NameMap<Name>& scope : scopes_ | std::views::reverse) {
    const Name* found = scope.find(name);
    if (found && found->value != kNoId) return module_.dataFlow.node(found->value);
  }
  return nullptr;
}

NodeRef GraphReader::findHere(std::string_view name) const {
  const Name* found = scopes_.back().find(name);
  return found && found->value != kNoId ? module_.dataFlow.node(found->value) : nullptr;
}

std::string_view GraphReader::define(std::string_view name, NodeRef value) {
  if (name.empty()) fail("an input or an initializer has no name");
  Name& entry = scopes_.back()[name];
  if (entry.value != kNoId) fail("the value '{}' is assigned more than once", name);
  entry.value = value.id();
  return entry.declaration;
}

}  // namespace nom::onnx
