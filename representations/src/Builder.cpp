#include "nomnigraph/Representations/Builder.h"

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Opsets.h"

namespace nom::repr {
namespace {

using detail::Editor;

/// Runs `work`, and turns an Error about types into a Refusal.
template <typename Work>
decltype(auto) refusingErrors(const Work& work) {
  try {
    return work();
  } catch (const Refusal&) {
    throw;
  } catch (const Error& error) {
    throw Refusal(Refusal::Cause::Type, error.what());
  }
}

/// The operator for a name in a module, which below opset 13 may be an older Softmax.
const OpDef& resolve(std::string_view name, int opset) {
  const OpDef* def = findOperator(name, opset);
  return def && !def->has(Trait::Contrib) ? *def : operatorNamed(name);
}

}  // namespace

NodeRef Builder::addNode(std::unique_ptr<Value> value) {
  const NodeRef node = module_->dataFlow.createNode(std::move(value));
  if (journal_) journal_->push_back(node);
  return node;
}

Val Builder::input(std::string name, Type type) {
  if (journal_ &&
      !(block().owner() && Editor::isTentative(*nn::get<Instruction>(block().owner())))) {
    fail("a rewrite cannot add an input to a block that it did not make");
  }
  const NodeRef value = addNode(
      std::make_unique<Tensor>(std::move(name), Editor::withIdentities(*module_, std::move(type))));
  Editor::addParameter(block(), value);
  return {*this, value};
}

void Builder::output(NodeRef value, std::string name) {
  if (journal_ &&
      !(block().owner() && Editor::isTentative(*nn::get<Instruction>(block().owner())))) {
    fail("a rewrite cannot add a result to a block that it did not make");
  }
  requireVisible(value);
  if (!name.empty() && name != nn::getName(value)) {
    // An input or an earlier output keeps its name, so the new one needs a value of its own.
    if (nn::get<Tensor>(value)->isParameter() || nn::isReturnedBy(value, block())) {
      value = copy(value);
    }
    nn::get<Tensor>(value)->setName(std::move(name));
  }
  module_->dataFlow.createEdge(value, block().terminator());
}

Val Builder::constant(TensorData data, std::string name) {
  if (!data) fail("a constant needs a tensor, and this one is empty");
  auto tensor = std::make_unique<Tensor>(std::move(name));
  tensor->setData(std::move(data));
  return {*this, addNode(std::move(tensor))};
}

Val Builder::number(double value, NodeRef like) {
  const DType dtype = nn::getType(like).dtype();
  if (dtype == DType::Unknown) {
    return castLike(constant(TensorData::scalar(DType::Float64, value)), like);
  }
  return constant(refusingErrors([&] { return TensorData::scalar(dtype, value); }));
}

Val Builder::integer(std::int64_t value, NodeRef like) {
  const DType dtype = nn::getType(like).dtype();
  return dtype == DType::Unknown ? castLike(integer(value), like) : integer(value, dtype);
}

Val Builder::integer(std::int64_t value, DType dtype) {
  return constant(refusingErrors([&] { return TensorData::integerScalar(dtype, value); }));
}

Val Builder::absent() { return {*this, addNode(std::make_unique<Tensor>("", Type::absent()))}; }

Val Builder::op(std::string_view name, std::initializer_list<NodeRef> operands,
                Attributes attributes) {
  return op(name, std::span(operands), std::move(attributes));
}

Val Builder::op(std::string_view name, std::span<const NodeRef> operands, Attributes attributes) {
  if (shortcut_) return {*this, byName(1, name, operands, std::move(attributes)).front()};
  return op(resolve(name, module_->opset), operands, std::move(attributes));
}

std::vector<NodeRef> Builder::ops(std::size_t resultCount, std::string_view name,
                                  const std::vector<NodeRef>& operands, Attributes attributes) {
  return byName(resultCount, name, operands, std::move(attributes));
}

std::vector<NodeRef> Builder::byName(std::size_t resultCount, std::string_view name,
                                     std::span<const NodeRef> operands, Attributes attributes) {
  const OpDef& def = resolve(name, module_->opset);
  if (!shortcut_) return ops(resultCount, def, operands, std::move(attributes));
  Builder plain = with(nullptr);
  std::vector<NodeRef> results =
      shortcut_(plain, resultCount, def, operands, std::move(attributes));
  before_ = plain.before_;
  return results;
}

Builder Builder::with(Shortcut shortcut) const {
  Builder builder = *this;
  builder.shortcut_ = shortcut;
  return builder;
}

Val Builder::op(const OpDef& def, std::span<const NodeRef> operands, Attributes attributes) {
  const NodeRef node = begin(def, operands, std::move(attributes));
  addResults(node, 1);
  return {*this, nn::getOutput(node)};
}

std::vector<NodeRef> Builder::ops(std::size_t resultCount, const OpDef& def,
                                  std::span<const NodeRef> operands, Attributes attributes) {
  return finish(begin(def, operands, std::move(attributes)), resultCount);
}

NodeRef Builder::begin(const OpDef& def, std::span<const NodeRef> operands, Attributes attributes) {
  for (const NodeRef operand : operands) requireVisible(operand);
  for (Attribute& attribute : attributes) {
    // So that `{"alpha", 1}` works as it reads.
    const AttributeDef* known = def.findAttribute(attribute.name);
    const auto* integer = std::get_if<std::int64_t>(&attribute.value);
    if (known && integer && known->kind == AttributeKind::Float) {
      attribute.value = static_cast<double>(*integer);
    }
  }
  auto created = NeuralNetOperator::create(def, std::move(attributes));
  refusingErrors([&] { checkSignature(*created, operands); });
  checkOpset(*created, operands, module_->opset);
  return Editor::addOperator(*this, std::move(created), operands);
}

Builder Builder::addBlock(NodeRef op, std::string name) {
  const NodeRef end = Editor::addBlock(module_->dataFlow, op, std::move(name)).terminator();
  Editor::setTentative(*nn::get<Instruction>(end), journal_ != nullptr);
  if (journal_) journal_->push_back(end);
  return Builder(*module_, end, journal_).with(shortcut_);
}

std::vector<NodeRef> Builder::finish(NodeRef op, std::size_t resultCount) {
  addResults(op, resultCount);
  return nn::getOutputs(op);
}

void Builder::addResults(NodeRef op, std::size_t resultCount) {
  try {
    refusingErrors([&] {
      const OpDef& def = nn::getDef(op);
      if (resultCount > def.maxResults) {
        fail("{} has at most {} results, not {}", def.name, def.maxResults, resultCount);
      }
      for (std::size_t index = 0; index < resultCount; ++index) {
        Editor::addResult(*this, op, std::make_unique<Tensor>());
      }
      inferTypes(*module_, op);
    });
  } catch (...) {
    Editor::erase(module_->dataFlow, op);
    throw;
  }
}

void Builder::requireVisible(NodeRef operand) {
  if (!module_->dataFlow.hasNode(operand) || !nn::is<Tensor>(operand)) {
    fail("an operand must be a live value of this module");
  }
  const Block* home = nn::getDefiningBlock(operand);
  if (!home) return;
  const NodeRef place = nn::liftTo(before_, *home);
  const NodeRef producer = nn::getProducer(operand);
  const auto keyOf = [](NodeRef node) { return nn::get<Instruction>(node)->getOrderKey(); };
  if (place && (!producer || keyOf(producer) < keyOf(place))) return;
  // A later operand of the same block moves the insertion point; a commit moves the users too.
  if (place == before_) {
    before_ = Editor::next(producer);
    return;
  }
  throw Refusal(Refusal::Cause::Scope,
                fmt::format("{} cannot be seen from this block", nn::describe(operand)));
}

}  // namespace nom::repr
