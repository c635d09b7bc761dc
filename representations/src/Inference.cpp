#include "nomnigraph/Internal/Inference.h"

#include <algorithm>
#include <array>

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Schemas.h"

namespace nom::repr {
namespace {

using detail::Editor;

/// `inferred`, with its gaps filled from what was known before, or by dimensions of their own.
Type merged(NNModule& module, const Type& known, Type inferred) {
  if (inferred.kind() == Type::Kind::Unknown) return known;
  if (inferred.kind() != Type::Kind::Tensor) return inferred;
  if (inferred.dtype() == DType::Unknown) inferred = inferred.withDType(known.dtype());
  if (!inferred.hasRank()) return known.hasRank() ? known.withDType(inferred.dtype()) : inferred;
  if (std::ranges::none_of(inferred.dims(), &Dim::isUnknown)) return inferred;

  Dims dims = inferred.dims();
  const bool comparable = known.hasRank() && known.rank() == dims.size();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis].isUnknown() && comparable) dims[axis] = known.dims()[axis];
    if (dims[axis].isUnknown()) dims[axis] = Editor::freshDim(module);
  }
  return {inferred.dtype(), std::move(dims)};
}

bool refersToCaller(const NeuralNetOperator& op) {
  return std::ranges::any_of(op.getAttributes(), [](const Attribute& attribute) {
    return std::holds_alternative<AttributeRef>(attribute.value);
  });
}

/// Builds a body in `scratch`, whose inputs become the operands.
void buildBody(NNModule& scratch, const NeuralNetOperator& op, std::span<const Operand> operands,
               std::size_t resultCount) {
  Builder builder(scratch);
  std::vector<NodeRef> values;
  for (const Operand& operand : operands) {
    const NodeRef input = builder.input("", *operand.type);
    values.push_back(operand.data ? builder.constant(*operand.data) : input);
  }
  const std::vector<NodeRef> results = op.getDef().body({builder, op, values, resultCount});
  if (results.size() < resultCount) fail("it has {} results, not {}", results.size(), resultCount);
  for (std::size_t index = 0; index < resultCount; ++index) builder.output(results[index]);
}

void setResultTypes(NNModule& module, NodeRef node, std::span<const Operand> operands) {
  const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(node);
  const OpDef& def = op.getDef();
  const Topology& topology = module.dataFlow.topology();
  const std::size_t resultCount = node->getOutDegree();
  checkElementTypes(def, operands);

  std::optional<NNModule> scratch;
  std::vector<NodeRef> bodyResults;
  if (!def.meta) {
    // A user's operator is written out with its body, which must then suit the model's opset.
    scratch.emplace(def.isFunction() ? module.opset : kNewestOpset);
    Editor::continueDims(*scratch, module);
    buildBody(*scratch, op, operands, resultCount);
    Editor::continueDims(module, *scratch);
    bodyResults = scratch->outputs();
  }
  for (std::size_t index = 0; const EdgeId edge : topology.outEdges(node.id())) {
    Tensor& result = detail::tensorAt(module.dataFlow, topology.head(edge));
    if (!result.getType().isAbsent()) {
      Type type = def.meta ? def.meta({op, operands, resultCount, index, module.opset})
                           : nn::getType(bodyResults[index]);
      result.setType(merged(module, result.getType(), std::move(type)));
    }
    ++index;
  }
}

}  // namespace

void inferTypes(NNModule& module, NodeRef op) {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  const OpDef& def = data.getDef();
  if ((!def.meta && !def.body) || refersToCaller(data)) return;

  const Topology& topology = module.dataFlow.topology();
  std::array<Operand, 8> few;
  std::vector<Operand> many(op->getInDegree() > few.size() ? op->getInDegree() : 0);
  const std::span<Operand> operands(many.empty() ? few.data() : many.data(), op->getInDegree());
  for (std::size_t index = 0; const EdgeId edge : topology.inEdges(op.id())) {
    const Tensor& operand = detail::tensorAt(module.dataFlow, topology.tail(edge));
    operands[index++] = {&operand.getType(), operand.getConstant()};
  }
  try {
    setResultTypes(module, op, operands);
  } catch (const Refusal& refusal) {
    throw Refusal(refusal.cause(), fmt::format("{}: {}", nn::describe(op), refusal.what()));
  } catch (const Error& error) {
    fail("{}: {}", nn::describe(op), error.what());
  }
}

bool tryInferTypes(NNModule& module, NodeRef op) {
  try {
    inferTypes(module, op);
    return true;
  } catch (const Error&) {
    return false;
  }
}

Type typeOfParameter(NodeRef op, std::size_t index, int opset) try {
  const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
  if (!data.getDef().parameter) return {};
  std::vector<Operand> operands;
  for (const NodeRef operand : nn::getInputs(op)) operands.push_back({&nn::getType(operand)});
  return data.getDef().parameter({data, operands, 0, index, opset});
} catch (const Error&) {
  return {};  // its meta function will say what is wrong
}

NNModule expandBody(const NeuralNetOperator& op, std::span<const Operand> operands,
                    std::size_t resultCount, int opset) {
  NNModule scratch(opset);
  buildBody(scratch, op, operands, resultCount);
  return scratch;
}

std::optional<TensorData> constantOf(const Attributes& attributes) {
  if (attributes.size() != 1) return std::nullopt;
  const AttributeValue& value = attributes.front().value;
  if (const auto* tensor = std::get_if<TensorData>(&value)) return *tensor;
  if (const auto* number = std::get_if<double>(&value)) {
    return TensorData::scalar(DType::Float32, *number);
  }
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    return TensorData::integerScalar(DType::Int64, *integer);
  }
  if (const auto* integers = std::get_if<Ints>(&value)) return TensorData::of(*integers);
  if (const auto* numbers = std::get_if<Floats>(&value)) {
    return TensorData::of(std::vector<float>(numbers->begin(), numbers->end()));
  }
  return std::nullopt;
}

bool drawsNumbers(NodeRef op) {
  const OpDef& def = nn::getDef(op);
  // ONNX's random operators are known by their seed.
  if (def.has(Trait::Unknown)) {
    const std::span<const Schema> versions = schemasOf(def);
    return !versions.empty() && versions.back().findAttribute("seed");
  }
  if (!def.has(Trait::Random)) return false;
  const std::optional<std::size_t> mode = def.findOperand("training_mode");
  if (!mode) return true;
  const NodeRef trains = nn::getInput(op, *mode);
  if (!trains || nn::isAbsent(trains)) return false;
  const TensorData* known = nn::getConstant(trains);
  return !known || known->size() != 1 || known->intAt(0) != 0;
}

std::int64_t rankOf(NodeRef value) {
  const Type& type = nn::getType(value);
  if (!type.hasRank()) throw Refusal(Refusal::Cause::Type, "the rank of an operand is not known");
  return std::ssize(type.dims());
}

std::optional<Dims> elementsOf(NodeRef list) {
  constexpr std::int64_t kLongestList = 1024;
  if (const TensorData* data = nn::getConstant(list)) {
    const Ints values = data->toInts();
    return Dims(values.begin(), values.end());
  }
  const Type& type = nn::getType(list);
  if (type.elements()) return *type.elements();
  const std::optional<Shape> shape = type.staticShape();
  if (!shape || elementCount(*shape) > kLongestList) return std::nullopt;
  return Dims(static_cast<std::size_t>(elementCount(*shape)));
}

Type likeFirst(const MetaCall& call) { return call.type(0).withDType(call.type(0).dtype()); }

std::optional<Dims> MetaCall::elements(std::size_t index) const {
  // Longer lists are data, and only a Split's sizes need them whole.
  constexpr std::int64_t kLongestGuess = 64;
  if (!has(index)) return std::nullopt;
  if (operands[index].data) {
    const std::optional<Ints> all = ints(index);
    return all ? std::optional(Dims(all->begin(), all->end())) : std::nullopt;
  }
  if (const Dims* tracked = type(index).elements()) return *tracked;
  const std::optional<Shape> shape = type(index).staticShape();
  if (!shape || shape->size() > 1 || elementCount(*shape) > kLongestGuess) return std::nullopt;
  return Dims(static_cast<std::size_t>(elementCount(*shape)));
}

std::optional<Ints> MetaCall::ints(std::size_t index) const {
  if (!has(index)) return std::nullopt;
  if (const TensorData* data = operands[index].data) {
    return isIntegral(data->dtype()) ? std::optional(data->toInts()) : std::nullopt;
  }
  const std::optional<Dims> dims = elements(index);
  if (!dims) return std::nullopt;
  Ints all;
  for (const Dim& dim : *dims) {
    const std::optional<std::int64_t> value = dim.constant();
    if (!value) return std::nullopt;
    all.push_back(*value);
  }
  return all;
}

}  // namespace nom::repr
