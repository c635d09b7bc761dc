#include "ModelNotes.h"

#include <algorithm>
#include <array>
#include <span>

#include "Literals.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"
#include "onnx/Composites.h"
#include "onnx/Functions.h"
#include "onnx/Types.h"
#include "onnx/Wire.h"

namespace nom::torchscript {
namespace {

using namespace repr;

/// Text that names no opset has this one, whatever a later release takes for its default.
constexpr std::int64_t kUnstatedOpset = 20;

constexpr std::array<std::string_view, 7> kModelKeys{
    "opset", "ir_version", "domains", "versions", "functions", "model_proto", "graph_proto"};
constexpr std::array<std::string_view, 7> kValueKeys{
    "value", "type_proto", "value_proto", "tensor_proto", "node_proto", "blocks", "graph_protos"};

template <typename T>
void put(Attributes& notes, const char* key, T value) {
  if (!value.empty()) notes.push_back({key, std::move(value)});
}

void putProducer(Attributes& notes, NodeRef op) {
  put(notes, "node_proto", nn::get<NeuralNetOperator>(op)->getPreserved());
  Strings names, fields;
  for (const Block* block : blocksInTextOrder(op)) {
    names.push_back(block->name());
    fields.push_back(block->preserved);
  }
  if (nn::getDef(op).blocks.empty()) put(notes, "blocks", names);
  if (!std::ranges::all_of(fields, &std::string::empty)) put(notes, "graph_protos", fields);
}

/// The name under which an operator's notes are.
const std::string& carrierOf(const OpSyntax& op) {
  static const std::string kNobody;
  const auto found = std::ranges::find_if_not(op.results, &std::string::empty, &ValueSyntax::name);
  return found == op.results.end() ? kNobody : found->name;
}

}  // namespace

void requireProtobuf(std::string_view bytes, std::string_view literal) {
  try {
    for (onnx::Fields field(bytes); field.next();) {
    }
  } catch (const Error&) {
    throw SyntaxError(startOf(literal), "these bytes are damaged: they are not protobuf fields");
  }
}

std::vector<const Block*> blocksInTextOrder(NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  std::vector<const Block*> blocks;
  for (const std::string& name : data.getDef().blocks) blocks.push_back(&data.getBlockNamed(name));
  if (!blocks.empty()) return blocks;
  for (const auto& block : data.getBlocks()) blocks.push_back(block.get());
  return blocks;
}

Attributes notesOfModel(const NNModule& module) {
  const ModelInfo& info = module.info;
  onnx::Domains domains = info.domains;
  onnx::EncodedFunctions functions = onnx::encodeFunctions(module, domains);
  constexpr std::int64_t kFirstWithFunctions = 8;
  const std::int64_t irVersion =
      std::max(info.irVersion, functions.hasNewOnes ? kFirstWithFunctions : 0);

  Attributes notes;
  if (info.irVersion != 0) notes.push_back({"ir_version", irVersion});
  Strings names;
  Ints versions;
  for (const auto& [name, version] : domains) {
    if (name.empty()) continue;
    names.push_back(name);
    versions.push_back(version);
  }
  put(notes, "domains", names);
  put(notes, "versions", versions);
  put(notes, "functions", std::move(functions.messages));
  put(notes, "model_proto", info.preserved);
  put(notes, "graph_proto", module.body().preserved);
  if (!notes.empty() || module.opset != kUnstatedOpset) {
    notes.insert(notes.begin(), {"opset", std::int64_t{module.opset}});
  }
  return notes;
}

Attributes notesOfValue(NodeRef value, bool withProducer) {
  const Tensor& tensor = *nn::get<Tensor>(value);
  const Tensor::Preserved& preserved = tensor.getPreserved();
  Attributes notes;
  if (tensor.getDefault()) notes.push_back({"value", *tensor.getDefault()});
  if (tensor.getConstant() && !isShort(*tensor.getConstant())) {
    notes.push_back({"value", *tensor.getConstant()});
  }
  if (preserved.declaredType != onnx::encodeType(tensor.getType())) {
    put(notes, "type_proto", preserved.declaredType);
  }
  put(notes, "value_proto", preserved.notes);
  put(notes, "tensor_proto", preserved.dataNotes);
  if (withProducer) putProducer(notes, nn::getProducer(value));
  return notes;
}

template <typename T>
T NotesReader::get(const std::string& name, std::string_view key, T fallback) const {
  const auto notes = file_.notes.find(name);
  if (notes == file_.notes.end()) return fallback;
  const auto found = std::ranges::find(notes->second, key, &AttributeSyntax::name);
  if (found == notes->second.end()) return fallback;
  Attribute note = readLiteral(found->value);
  T* value = std::get_if<T>(&note.value);
  if (!value) throw SyntaxError(startOf(found->value), fmt::format("'{}' cannot be this", key));
  if constexpr (std::is_same_v<T, std::string>) requireProtobuf(*value, found->value);
  if constexpr (std::is_same_v<T, Strings>) {
    if (key == "graph_protos") {
      for (const std::string& each : *value) requireProtobuf(each, found->value);
    }
  }
  return std::move(*value);
}

NotesReader::NotesReader(const FileSyntax& file, NNModule& module, const Registry& registry)
    : file_(file) {
  for (const auto& [name, notes] : file.notes) {
    const auto& keys = name.empty() ? kModelKeys : kValueKeys;
    for (const AttributeSyntax& note : notes) {
      if (!name.empty()) unused_.emplace(name, startOf(note.value));
      if (std::ranges::count(keys, note.name) > 0) continue;
      throw SyntaxError(startOf(note.value), fmt::format("there is no note '{}'; there are: {}",
                                                         printable(note.name), join(keys, ", ")));
    }
  }
  const auto failModel = [&](const std::string& message) {
    throw SyntaxError(startOf(file.notes.at("").front().value), message);
  };
  const auto opset = get("", "opset", kUnstatedOpset);
  if (opset < 1 || opset > INT32_MAX) failModel(fmt::format("{} is no opset", opset));
  module.opset = static_cast<int>(opset);
  module.body().preserved = get<std::string>("", "graph_proto");
  ModelInfo& info = module.info;
  info.irVersion = get<std::int64_t>("", "ir_version");
  info.preserved = get<std::string>("", "model_proto");

  const auto names = get<Strings>("", "domains");
  const auto versions = get<Ints>("", "versions");
  if (names.size() != versions.size()) failModel("each domain needs one version");
  if (!names.empty()) info.domains.emplace_back("", opset);
  for (std::size_t index = 0; index < names.size(); ++index) {
    info.domains.emplace_back(names[index], versions[index]);
  }
  try {
    readFunctions(module, registry);
  } catch (const SyntaxError&) {
    throw;
  } catch (const Error& error) {
    failModel(error.what());
  }
}

void NotesReader::readFunctions(NNModule& module, const Registry& registry) {
  // Their constants are views into these bytes.
  const auto messages = std::make_shared<Strings>(get<Strings>("", "functions"));
  onnx::Source source({{}, messages}, {});
  onnx::ReadContext context{source, registry, module.info.irVersion};
  module.info.functions =
      onnx::readFunctions({messages->begin(), messages->end()}, module.opset, context);
  operators_ = std::move(context.operators);
  operators_.try_emplace({script::differentiableGraph()->name, ""}, script::differentiableGraph());
}

TensorData NotesReader::data(const std::string& name) const {
  return get<TensorData>(name, "value");
}

void NotesReader::describeValue(NodeRef value) {
  const std::string& name = nn::getName(value);
  if (unused_.erase(name) == 0) return;
  const auto type = get<std::string>(name, "type_proto");
  nn::get<Tensor>(value)->setPreserved({type, get<std::string>(name, "value_proto"),
                                        get<std::string>(name, "tensor_proto"),
                                        onnx::decodeType(type)});
}

const OpDef& NotesReader::functionOrUnknown(const OpSyntax& op, const std::string& name) {
  const auto fields = get<std::string>(carrierOf(op), "node_proto");
  auto& def = operators_[{name, std::string(onnx::findBytes(fields, onnx::node::kOverload))}];
  if (!def) def = unknownOperator(name);
  return *def;
}

std::string NotesReader::blockName(const OpSyntax& op, const OpDef& def, std::size_t index) const {
  const Strings names = !def.blocks.empty() ? def.blocks : get<Strings>(carrierOf(op), "blocks");
  return index < names.size() ? names[index] : fmt::format("block{}", index);
}

void NotesReader::describeOperator(const OpSyntax& syntax, NodeRef op) const {
  NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  data.setLabel(syntax.scope);
  data.setPreserved(get<std::string>(carrierOf(syntax), "node_proto"));
  const auto fields = get<Strings>(carrierOf(syntax), "graph_protos");
  for (std::size_t index = 0; index < std::min(fields.size(), data.getBlocks().size()); ++index) {
    data.getBlocks()[index]->preserved = fields[index];
  }
}

void NotesReader::requireAllUsed() const {
  if (unused_.empty()) return;
  const auto& [name, place] = *unused_.begin();
  throw SyntaxError(place, fmt::format("the graph has no value %{}", printable(name)));
}

}  // namespace nom::torchscript
