#include "nomnigraph/Internal/Cloner.h"

#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::repr {

using detail::Editor;

NodeRef Cloner::valueFor(Builder& builder, NodeRef value) {
  if (const auto found = copies_.find(value); found != copies_.end()) return found->second;
  if (nn::isAbsent(value)) return builder.absent();
  if (builder.module().dataFlow.hasNode(value)) return value;
  const TensorData* data = nn::getConstant(value);
  if (!data && nn::getDefiningBlock(value))
    fail("{} is used before it is made", nn::describe(value));
  // Neither made nor constant: a value that only its file format understands.
  const NodeRef copy = data ? builder.constant(*data) : builder.absent();
  nn::get<Tensor>(copy)->setType(nn::getType(value));
  copyDescription(value, copy);
  return copies_[value] = copy;
}

void Cloner::cloneOperator(Builder& builder, NodeRef op) {
  static const OpDef& kConstant = operatorNamed("Constant");
  const NeuralNetOperator& source = *nn::get<NeuralNetOperator>(op);
  Attributes attributes = attributesFor(source);
  if (caller_ && &source.getDef() == &kConstant) {
    // It stood for an attribute of the function, which the caller may have left out.
    if (attributes.empty()) return map(nn::getOutput(op), builder.absent());
    if (auto data = constantOf(attributes)) return map(nn::getOutput(op), builder.constant(*data));
  }

  std::vector<NodeRef> operands = nn::getInputs(op);
  for (NodeRef& operand : operands) operand = valueFor(builder, operand);
  auto created = NeuralNetOperator::create(source.getDef(), std::move(attributes));
  if (caller_) {
    checkSignature(*created, operands);
  } else {
    created->setLabel(source.getLabel());
    created->setPreserved(source.getPreserved());
  }
  const NodeRef copy = Editor::addOperator(builder, std::move(created), operands);
  for (const auto& block : source.getBlocks()) {
    Builder inner = builder.addBlock(copy, block->name());
    cloneBlock(inner, *block);
  }
  for (const NodeRef result : nn::getOutputs(op)) {
    const Type type = caller_ && !nn::isAbsent(result) ? Type() : nn::getType(result);
    const NodeRef value = Editor::addResult(builder, copy, std::make_unique<Tensor>("", type));
    copyDescription(result, value);
    map(result, value);
  }
  if (caller_) tryInferTypes(builder.module(), copy);
}

std::vector<NodeRef> Cloner::cloneOperators(Builder& builder, const Block& block) {
  for (const NodeRef op : block.operators()) cloneOperator(builder, op);
  std::vector<NodeRef> results = block.results();
  for (NodeRef& result : results) result = valueFor(builder, result);
  return results;
}

void Cloner::cloneBlock(Builder& builder, const Block& block) {
  builder.block().preserved = block.preserved;
  for (const NodeRef parameter : block.parameters()) {
    const Tensor& source = *nn::get<Tensor>(parameter);
    const NodeRef copy =
        builder.input("", caller_ ? source.getType().withoutSizes() : source.getType());
    if (const TensorData* fallback = source.getDefault()) nn::get<Tensor>(copy)->setData(*fallback);
    copyDescription(parameter, copy);
    map(parameter, copy);
  }
  for (const NodeRef result : cloneOperators(builder, block)) builder.output(result);
}

Attributes Cloner::attributesFor(const NeuralNetOperator& op) const {
  if (!caller_) return op.getAttributes();
  Attributes attributes;
  for (const Attribute& attribute : op.getAttributes()) {
    const auto* ref = std::get_if<AttributeRef>(&attribute.value);
    if (!ref) {
      attributes.push_back(attribute);
    } else if (caller_->hasAttribute(ref->name)) {
      attributes.push_back({attribute.name, caller_->getAttribute(ref->name)});
    }
  }
  return attributes;
}

void Cloner::copyDescription(NodeRef from, NodeRef to) const {
  if (caller_) return;
  Tensor& copy = *nn::get<Tensor>(to);
  copy.setName(nn::getName(from));
  copy.setAnnotated(nn::get<Tensor>(from)->isAnnotated());
  copy.setPreserved(nn::get<Tensor>(from)->getPreserved());
}

}  // namespace nom::repr
