#include "Lowerer.h"

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Script.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

constexpr std::string_view kOnnxPrefix = "onnx::";

/// A standard operator among TorchScript's: one that a rule made, or PyTorch's exporter.
Items lowerStandard(Call& c) {
  const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(c.source);
  const OpDef& def = op.getDef();
  const std::string name(def.shortName());
  Attributes attributes = op.getAttributes();
  for (Attribute& attribute : attributes) attribute.preserved.clear();
  Nodes operands;
  for (std::size_t index = 0; index < c.operands.size(); ++index) {
    operands.push_back(c.has(index)
                           ? c.object(index, {Kind::Tensor, Kind::Number, Kind::IntList}).value
                           : NodeRef(c.absent()));
  }
  if (const auto data = name == "Constant" ? constantOf(attributes) : std::nullopt) {
    return {tensor(c.constant(*data))};
  }
  const std::size_t count = c.source->getOutDegree();
  return tensorList(nn::is<GenericOperator>(c.source) && !def.has(Trait::Unknown)
                        ? c.ops(count, def, operands, attributes)
                        : c.ops(count, name, operands, attributes))
      ->items;
}

/// Holds a result to the type that the script declares for it.
void conform(Builder& e, NodeRef declared, Object& result) {
  const DType dtype = dtypeOf(declared);
  if (dtype == DType::Unknown || result.time != 0) return;
  // As in Python, math.floor gives an int.
  if (result.kind == Kind::Number) result.value = e.cast(result.value, dtype);
  if (result.kind == Kind::Tensor && dtypeOf(result.value) != dtype) {
    fail("its result is declared as {}, but these operands give {}", toString(dtype),
         toString(dtypeOf(result.value)));
  }
}

}  // namespace

Lowerer::Lowerer(const NNModule& source)
    : script_(source),
      aliases_(source),
      stepsLeft_(100'000 + 16 * source.dataFlow.getNodesCount()) {}

Items Lowerer::lowerGraph(Builder& e, const Items& inputs) {
  bind(e, script_.inputs(), inputs);
  for (const Item& input : inputs) aliases_.freeze(input);
  return lowerBlock(e, script_.body(), inputs);
}

Items Lowerer::lowerBlock(Builder& e, const Block& block, const Items& arguments) {
  bind(e, block.parameters(), arguments);
  for (const NodeRef op : block.operators()) {
    try {
      if (stepsLeft_ == 0) fail("the loops around it nest too deep for their types to be found");
      --stepsLeft_;
      Call call(e, op, read(e, nn::getInputs(op)));
      bind(e, nn::getOutputs(op), lowerOperator(call));
    } catch (const Refused&) {
      throw;
    } catch (const Error& error) {
      throw Refused(op, error.what(), script_.info.sourceFile);
    }
  }
  return read(e, block.results());
}

Items Lowerer::read(Builder& e, const Nodes& values) {
  Items items;
  for (const NodeRef value : values) {
    if (const TensorData* data = nn::getConstant(value)) {
      bind(e, {value}, {tensor(e.constant(*data))});
      aliases_.freeze(items_.at(value));
    }
    const auto found = items_.find(value);
    if (found == items_.end() && !nn::isAbsent(value)) fail("{} has no value", nn::describe(value));
    aliases_.requireFresh(
        items.emplace_back(found == items_.end() ? make(Kind::None) : found->second));
  }
  return items;
}

void Lowerer::bind(Builder& e, const Nodes& values, const Items& items, const Storages& shared) {
  if (values.size() != items.size()) {
    fail("the text has {} where there {} {}", plural(values.size(), "value"),
         items.size() == 1 ? "is" : "are", items.size());
  }
  for (std::size_t index = 0; index < values.size(); ++index) {
    const Item& item = items_[values[index]] = items[index];
    aliases_.adopt(item, values[index], shared, e.block().depth());
    if (item->name.empty()) item->name = nn::getName(values[index]);
    if (item->value && nn::hasProducer(item->value) && nn::getName(item->value).empty()) {
      nn::get<Tensor>(item->value)->setName(nn::getName(values[index]));
    }
  }
}

Items Lowerer::lowerOperator(Call& call) {
  const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(call.source);
  const std::string& kind = op.getName();
  if (!op.getBlocks().empty()) return lowerWithBlocks(call);
  if (!op.getDef().has(Trait::Unknown) || kind.starts_with(kOnnxPrefix)) return lowerStandard(call);
  const Row* row = table().find(kind);
  if (!row) fail("nomnigraph does not know this operator");
  if (call.operands.size() < row->least || call.operands.size() > row->most) {
    fail("nomnigraph knows no form of it with {}", plural(call.operands.size(), "operand"));
  }
  return script::changesOperand(kind) ? lowerInPlace(call, *row) : lowerRow(call, *row);
}

Items Lowerer::lowerRow(Call& call, const Row& row) {
  const Item result = row.lower(call);
  const Nodes declared = nn::getOutputs(call.source);
  if (declared.empty()) return {};
  Items items = declared.size() == 1 ? Items{result} : result->items;
  for (std::size_t index = 0; index < std::min(items.size(), declared.size()); ++index) {
    conform(call, declared[index], *items[index]);
  }
  // A sequence holds the tensors that it was made of.
  const bool holdsAll = result->kind == Kind::Sequence;
  Storages shared;
  for (std::size_t index = 0; index < call.operands.size(); ++index) {
    if (holdsAll || (row.isView && index == 0))
      shared.merge(aliases_.tensorsOf(call.operands[index]));
  }
  bind(call, declared, items, shared);
  if (nn::getName(call.source) == "prim::Constant") aliases_.freeze(result);
  return items;
}

Items Lowerer::lowerInPlace(Call& call, const Row& row) {
  call.object(0, {Kind::Tensor, Kind::List, Kind::IntList, Kind::Sequence});
  Object& self = *call.operands[0];
  // A trace detaches each constant that it makes, which changes no element.
  if (nn::getName(call.source) == "aten::detach_") return {call.operands[0]};
  const Item result = row.lower(call);
  if (result->kind != self.kind) fail("nomnigraph does not know this operator");
  if (self.kind == Kind::Tensor) {
    const Type &before = nn::getType(self.value), &after = nn::getType(result->value);
    if (categoryOf(after.dtype()) > categoryOf(before.dtype())) {
      fail("a result of {} cannot be stored in {}", toString(after), toString(before));
    }
    result->value = call.cast(result->value, before.dtype());
  }
  aliases_.write(self, call.source, call.block().depth());
  if (self.kind == Kind::Sequence) {
    for (const Item& operand : call.operands) self.storages.merge(aliases_.tensorsOf(operand));
  }
  static_cast<Contents&>(self) = *result;
  return Items(call.source->getOutDegree(), call.operands[0]);
}

}  // namespace nom::transforms::lowering
