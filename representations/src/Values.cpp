#include "nomnigraph/Representations/Values.h"

#include <algorithm>

#include "OperatorDetails.h"
#include "nomnigraph/Internal/Editor.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::repr {
namespace {

template <typename T>
const T& attributeAs(const NeuralNetOperator& op, std::string_view name, const char* what) {
  const AttributeValue& value = op.getAttribute(name);
  if (const T* typed = std::get_if<T>(&value)) return *typed;
  fail("the attribute '{}' of {} must be {}, but is {}", name, op.getName(), what, toString(value));
}

}  // namespace

Tensor::Tensor(std::string name, Type type)
    : NeuralNetData(std::move(name)), type_(std::move(type)) {}

Tensor::~Tensor() = default;

void Tensor::setData(TensorData data) {
  if (!details_) details_ = std::make_unique<Details>();
  if (!isParameter()) type_ = Type::of(data);
  details_->data = std::move(data);
}

const Tensor::Preserved& Tensor::getPreserved() const {
  static const Preserved kNothing;
  return details_ ? details_->preserved : kNothing;
}

void Tensor::setPreserved(Preserved preserved) {
  if (!details_) {
    if (preserved.declaredType.empty() && preserved.notes.empty() && preserved.dataNotes.empty() &&
        !preserved.densify) {
      return;
    }
    details_ = std::make_unique<Details>();
  }
  details_->preserved = std::move(preserved);
}

Instruction::~Instruction() { detail::Editor::unplace(*this); }

NeuralNetOperator::NeuralNetOperator(ValueKind kind, const OpDef& def, Attributes attributes)
    : Instruction(kind), def_(&def) {
  if (!attributes.empty()) details().attributes = std::move(attributes);
}

NeuralNetOperator::~NeuralNetOperator() = default;

std::unique_ptr<NeuralNetOperator> NeuralNetOperator::create(const OpDef& def,
                                                             Attributes attributes) {
  if (std::shared_ptr<const OpDef> owner = def.self.lock())
    return std::make_unique<GenericOperator>(std::move(owner), std::move(attributes));
  if (def.key == 0) fail("{} is not registered; add it to a Registry first", def.name);
  return std::unique_ptr<NeuralNetOperator>(
      new NeuralNetOperator(ValueKind::Operator, def, std::move(attributes)));
}

NeuralNetOperator::Details& NeuralNetOperator::details() {
  if (!details_) details_ = std::make_unique<Details>();
  return *details_;
}

NeuralNetOperator::NNKind NeuralNetOperator::getKind() const {
  return getValueKind() == ValueKind::Operator ? NNKind{def_->key} : NNKind::GenericOperator;
}

const std::string& NeuralNetOperator::getName() const { return def_->name; }

const Attributes& NeuralNetOperator::getAttributes() const {
  static const Attributes kNone;
  return details_ ? details_->attributes : kNone;
}

const AttributeValue& NeuralNetOperator::getAttribute(std::string_view name) const {
  static const AttributeValue kNone;
  for (const Attribute& attribute : getAttributes()) {
    if (attribute.name == name) return attribute.value;
  }
  const AttributeDef* def = def_->findAttribute(name);
  return def ? def->defaultValue : kNone;
}

void NeuralNetOperator::setAttribute(std::string name, AttributeValue value) {
  Attributes& attributes = details().attributes;
  auto at = std::ranges::find(attributes, name, &Attribute::name);
  if (at == attributes.end()) at = attributes.emplace(at);
  *at = {std::move(name), std::move(value)};
}

std::int64_t NeuralNetOperator::getInt(std::string_view name) const {
  return attributeAs<std::int64_t>(*this, name, "an integer");
}

double NeuralNetOperator::getFloat(std::string_view name) const {
  return attributeAs<double>(*this, name, "a float");
}

const std::string& NeuralNetOperator::getString(std::string_view name) const {
  return attributeAs<std::string>(*this, name, "a string");
}

const Ints& NeuralNetOperator::getInts(std::string_view name) const {
  return attributeAs<Ints>(*this, name, "a list of integers");
}

const Annotation* NeuralNetOperator::getAnnotation() const {
  return details_ ? details_->annotation.get() : nullptr;
}

Annotation* NeuralNetOperator::getMutableAnnotation() {
  return details_ ? details_->annotation.get() : nullptr;
}

void NeuralNetOperator::setAnnotation(std::unique_ptr<Annotation> annotation) {
  details().annotation = std::move(annotation);
}

std::span<const std::unique_ptr<Block>> NeuralNetOperator::getBlocks() const {
  if (!details_) return {};
  return details_->blocks;
}

Block& NeuralNetOperator::getBlockNamed(std::string_view name) const {
  for (const auto& block : getBlocks()) {
    if (block->name() == name) return *block;
  }
  fail("{} has no block '{}'", getName(), name);
}

const std::string& NeuralNetOperator::getPreserved() const {
  static const std::string kNothing;
  return details_ ? details_->preserved : kNothing;
}

void NeuralNetOperator::setPreserved(std::string preserved) {
  if (details_ || !preserved.empty()) details().preserved = std::move(preserved);
}

GenericOperator::GenericOperator(std::string_view name) : GenericOperator(unknownOperator(name)) {}

GenericOperator::GenericOperator(std::shared_ptr<const OpDef> def, Attributes attributes)
    : NeuralNetOperator(ValueKind::GenericOperator, *def, std::move(attributes)),
      owner_(std::move(def)) {}

}  // namespace nom::repr
