// Questions about the nodes of an NNGraph. Each throws if it gets the wrong kind of node.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom::repr::detail {
[[noreturn]] void failCast();
}

namespace nom::repr::nn {

/// Whether the node holds a T, such as a Tensor or a NeuralNetOperator. False for a null handle.
template <typename T>
[[gnu::always_inline]] inline bool is(const NodeRef& node) {
  return node && node->data() && T::classof(node->data().get());
}

template <typename T>
[[gnu::always_inline]] inline T* get(const NodeRef& node) {
  if (!is<T>(node)) detail::failCast();
  return static_cast<T*>(node->data().get());
}

/// The name of a value, or what an operator does.
const std::string& getName(NodeRef node);
/// For messages: "Add 'layer1/add'", "Add (result 'y')", "'y'".
std::string describe(NodeRef node);

// Of a value.

inline const Type& getType(NodeRef value) { return get<Tensor>(value)->getType(); }
inline const TensorData* getConstant(NodeRef value) { return get<Tensor>(value)->getConstant(); }
inline bool isAbsent(NodeRef value) { return getType(value).isAbsent(); }
inline bool hasProducer(NodeRef value) { return value->getInDegree() > 0; }
/// Null for an input or a constant.
NodeRef getProducer(NodeRef value);
/// Which of its producer's results it is.
std::size_t getResultIndex(NodeRef value);
/// One entry for each use by an operator. Being returned makes no consumer.
std::vector<NodeRef> getConsumers(NodeRef value);
bool hasConsumer(NodeRef value);
/// Whether it is a result of this block.
bool isReturnedBy(NodeRef value, const Block& block);
/// The block of its producer, or the one whose parameter it is. Null for a constant.
Block* getDefiningBlock(NodeRef value);

// Of an operator. Operands and results that were left out are values of the absent type.

inline bool hasInputs(NodeRef op) { return op->getInDegree() > 0; }
std::vector<NodeRef> getInputs(NodeRef op);
std::vector<NodeRef> getOutputs(NodeRef op);
/// These two cost O(index), and return null beyond the last.
NodeRef getInput(NodeRef op, std::size_t index);
NodeRef getOutput(NodeRef op, std::size_t index = 0);
inline const OpDef& getDef(NodeRef op) { return get<NeuralNetOperator>(op)->getDef(); }
inline bool hasTrait(NodeRef op, Trait any) { return getDef(op).has(any); }
/// Whether the node is an operator with this very definition. False for a null handle.
inline bool isOperator(NodeRef node, const OpDef& def) {
  return is<NeuralNetOperator>(node) && &getDef(node) == &def;
}
/// Whether the node is the standard operator of this name, in its newest meaning.
inline bool isOperator(NodeRef node, std::string_view name) {
  if (!is<NeuralNetOperator>(node)) return false;
  const OpDef& def = getDef(node);
  return def.name == name && def.isStandard() && !def.isOutdated();
}
/// Why the operator has the trait Unknown in a module of this opset; "" if it does not.
std::string whyUnknown(NodeRef op, int opset);
/// The instruction itself, or the operator around it, that stands directly in `block`; or null.
NodeRef liftTo(NodeRef instruction, const Block& block);

}  // namespace nom::repr::nn
