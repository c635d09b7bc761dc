#include "Composites.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "Attributes.h"
#include "GraphWriter.h"
#include "Wire.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Rewriter.h"

namespace nom::onnx {
namespace {

using namespace repr;

bool becomesFunction(const OpDef& def) { return def.isFunction() && def.preserved.empty(); }

bool hasBlocks(NodeRef op) { return !nn::get<NeuralNetOperator>(op)->getBlocks().empty(); }

/// Any value of the type that the attribute has.
AttributeValue sampleOf(const AttributeDef& attribute, const NeuralNetOperator& call) {
  using enum AttributeKind;
  switch (attribute.kind) {
    case Int:
    case DType:
    case Axis: return std::int64_t{0};
    case Float: return 0.0;
    case String: return std::string();
    case IntList:
    case Axes:
    case ResultAxes:
    case Permutation: return Ints();
    case FloatList: return Floats();
    case Tensor: return TensorData();
    case Any: break;
  }
  return hasValue(attribute.defaultValue) ? attribute.defaultValue
                                          : call.getAttribute(attribute.name);
}

/// The body of a user's operator, with its attributes left open, as a module.
NNModule genericBody(NodeRef call, int opset) {
  const OpDef& def = nn::getDef(call);
  Attributes references;
  for (const AttributeDef& each : def.attributes) {
    const int type = attributeTypeOf(sampleOf(each, *nn::get<NeuralNetOperator>(call)));
    references.push_back({each.name, AttributeRef{each.name, type}});
  }
  // Without CastLike a number in the body cannot follow the type of its operands.
  const bool isTyped = !findOperator("CastLike", opset);
  std::vector<Type> types;
  for (const NodeRef operand : nn::getInputs(call)) {
    types.emplace_back(isTyped ? nn::getType(operand).dtype() : DType::Unknown);
  }
  std::vector<Operand> operands;
  operands.reserve(types.size());
  for (const Type& type : types) operands.push_back({&type});
  NNModule body =
      expandBody(*NeuralNetOperator::create(def, references), operands, def.maxResults, opset);
  for (std::size_t index = 0; index < body.inputs().size(); ++index) {
    nn::get<Tensor>(body.inputs()[index])->setName(def.operandAt(index)->name);
  }
  return body;
}

/// Gives two values one number if they are computed alike. A number that is cast to the type of an
/// operand counts as a constant of that type.
class Numbering {
 public:
  std::size_t of(NodeRef value) {
    if (const TensorData* data = nn::getConstant(value)) return ofConstant(*data);
    if (nn::isAbsent(value)) return ofText("");
    return numbers_.at(value);
  }

  void visit(const Block& block) {
    for (std::size_t index = 0; const NodeRef parameter : block.parameters())
      numbers_[parameter] = ofText(fmt::format("parameter {} {}", block.depth(), index++));
    for (const NodeRef op : block.operators()) {
      const std::optional<TensorData> cast = castConstant(op);
      const std::string text = cast ? "" : textOf(op);
      for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op))
        numbers_[result] = cast ? ofConstant(*cast) : ofText(fmt::format("{} {}", index++, text));
    }
  }

 private:
  static std::optional<TensorData> castConstant(NodeRef op) {
    if (!nn::hasTrait(op, Trait::Converts)) return std::nullopt;
    const TensorData* data = nn::getConstant(nn::getInput(op, 0));
    if (!data || data->rank() != 0) return std::nullopt;
    const DType dtype = nn::getType(nn::getOutput(op)).dtype();
    return isIntegral(data->dtype()) ? TensorData::integerScalar(dtype, data->intAt(0))
                                     : TensorData::scalar(dtype, data->doubleAt(0));
  }

  std::string textOf(NodeRef op) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    const auto list = [&](const std::vector<NodeRef>& values) {
      return "(" + join(values, ",", [&](NodeRef each) { return of(each); }) + ")";
    };
    std::string text = data.getName() + list(nn::getInputs(op));
    for (const Attribute& each : data.getAttributes()) {
      const AttributeDef* known = data.getDef().findAttribute(each.name);
      if (!known || each.value != known->defaultValue) text += encodeAttribute(each);
    }
    for (const auto& block : data.getBlocks()) {
      visit(*block);
      text += block->name() + list(block->results());
    }
    return text;
  }

  std::size_t ofConstant(const TensorData& data) { return ofText(encodeTensor("", data)); }
  std::size_t ofText(const std::string& text) {
    return texts_.try_emplace(text, texts_.size()).first->second;
  }

  std::unordered_map<std::string, std::size_t> texts_;
  std::unordered_map<NodeRef, std::size_t> numbers_;
};

bool isSpecialCall(NodeRef call, int opset);

/// Whether the function, with this call's operands and attributes, is what the body builds for
/// them.
bool functionServes(NodeRef call, int opset) {
  const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(call);
  const NNModule function = genericBody(call, opset);
  NNModule both(opset);
  Builder builder(both);
  Cloner cloner(op);
  std::vector<NodeRef> operands;
  for (const NodeRef operand : nn::getInputs(call)) {
    const TensorData* data = nn::getConstant(operand);
    const NodeRef input = builder.input("", nn::getType(operand));
    operands.push_back(data ? builder.constant(*data) : input);
    cloner.map(function.inputs()[operands.size() - 1], operands.back());
  }
  const std::vector<NodeRef> saved = cloner.cloneOperators(builder, function.body());
  const std::vector<NodeRef> meant =
      op.getDef().body({builder, op, operands, call->getOutDegree()});
  if (std::ranges::any_of(both.opsInOrder(),
                          [&](NodeRef each) { return isSpecialCall(each, opset); }))
    return false;
  Numbering numbering;
  numbering.visit(both.body());
  for (std::size_t index = 0; index < call->getOutDegree(); ++index) {
    if (numbering.of(saved.at(index)) != numbering.of(meant.at(index))) return false;
  }
  return true;
}

bool isSpecialCall(NodeRef call, int opset) {
  const OpDef& def = nn::getDef(call);
  if (!becomesFunction(def) || def.isBodyGeneric) return false;
  // A function has a fixed list of inputs.
  if (call->getInDegree() != def.operands.size() || hasBlocks(call)) return true;
  try {
    return !functionServes(call, opset);
  } catch (const std::exception&) {
    return true;  // the body needs what a function does not know, however it says so
  }
}

void inlineCall(Rewriter& rw, NodeRef call) {
  const bool isInlined = rw.apply(call, [&](Edit& edit) { edit.expand(call); });
  if (const auto& refusal = rw.lastRefusal();
      !isInlined && refusal && refusal->cause() != Refusal::Cause::NoChange)
    fail("{} cannot be saved: {}", nn::describe(call), refusal->what());
  if (rw.has(call)) rw.eraseOp(call);
}

class FunctionEncoder {
 public:
  FunctionEncoder(const NNModule& module, Domains& domains)
      : opset_(module.opset), domains_(domains) {
    for (const auto& def : module.info.functions) {
      byName_.emplace(def->name, result_.messages.size());
      result_.messages.push_back(def->preserved);
    }
    encodeCallees(module);
  }

  EncodedFunctions take() { return std::move(result_); }

 private:
  // The recursion follows one `op` statement into the earlier ones that it uses.
  void encodeCallees(const NNModule& module) {
    for (const NodeRef op : module.opsInOrder()) {
      const OpDef& def = nn::getDef(op);
      if (!becomesFunction(def) || hasBlocks(op)) continue;
      std::vector<DType> dtypes;
      if (!findOperator("CastLike", opset_)) {
        for (const NodeRef operand : nn::getInputs(op))
          dtypes.push_back(nn::getType(operand).dtype());
      }
      if (done_.emplace(&def, std::move(dtypes)).second) encode(op);
    }
  }

  void encode(NodeRef call) {
    const OpDef& def = nn::getDef(call);
    const NNModule body = genericBody(call, opset_);
    encodeCallees(body);
    Domains own;
    addDomains(body, own);
    addDomains(body, domains_);

    std::string message;
    putBytes(message, function::kName, def.shortName());
    for (const AttributeDef& each : def.attributes)
      putBytes(message, function::kAttribute, each.name);
    GraphWriter(body).putFunctionBody(message);
    putOpsetImports(message, function::kOpsetImport, own);
    putBytes(message, function::kDomain, def.domain());

    const auto [entry, isNew] = byName_.emplace(def.name, result_.messages.size());
    if (isNew) {
      result_.messages.push_back(std::move(message));
      result_.hasNewOnes = true;
    } else if (result_.messages[entry->second] != message) {
      fail(
          "{} would be saved as two different functions: the model has another of that name, or "
          "it is used with several element types, which takes opset 15. Give one another name",
          def.name);
    }
  }

  int opset_;
  Domains& domains_;
  EncodedFunctions result_;
  std::map<std::string, std::size_t> byName_;
  std::set<std::pair<const OpDef*, std::vector<DType>>> done_;
};

}  // namespace

std::optional<NNModule> withSpecialCallsInlined(const NNModule& module, bool keepsBlocks) {
  const auto isSpecial = [&](NodeRef op) {
    return !(keepsBlocks && hasBlocks(op)) && isSpecialCall(op, module.opset);
  };
  if (std::ranges::none_of(module.opsInOrder(), isSpecial)) return std::nullopt;
  NNModule copy = module.copy();
  Rewriter rw(copy);
  // IR text takes any types, and the ONNX writer checks them.
  rw.allowAnyType();
  for (std::size_t before = SIZE_MAX; std::exchange(before, rw.steps()) != rw.steps();) {
    for (const NodeRef op : rw.opsInOrder()) {
      if (rw.has(op) && isSpecial(op)) inlineCall(rw, op);
    }
  }
  return copy;
}

EncodedFunctions encodeFunctions(const NNModule& module, Domains& domains) {
  return FunctionEncoder(module, domains).take();
}

}  // namespace nom::onnx
