// Editing an NNGraph by hand, beside createNode and createEdge.
//
// Unlike the Rewriter's steps, these edits tell no listener and may leave a module out of order, or
// wrong. End a series of them with coalesceInsertedDataDependencies, before anything else reads
// the module. A call that gets the wrong kind of node throws, and changes nothing.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "nomnigraph/Representations/Kinds.h"

namespace nom::repr {
namespace detail {

NodeRef insertOperator(NNGraph& graph, NodeRef from, NodeRef to,
                       std::unique_ptr<NeuralNetOperator> op);
NodeRef convertOperator(NNGraph& graph, NodeRef node, std::unique_ptr<NeuralNetOperator> op);

}  // namespace detail

namespace nn {

template <typename T, typename... Args>
NodeRef createOperator(NNModule* module, Args&&... args) {
  return module->dataFlow.createNode(std::make_unique<T>(std::forward<Args>(args)...));
}

/// Gives an operator one more result. To return it from the module, use Builder::output.
NodeRef createOutput(NNModule* module, NodeRef producer, std::string name);

/// Puts a new operator, and a value, between a value and its consumer or between an operator and
/// its result. Operands and results keep their places. Returns the operator.
template <typename T, typename... Args>
NodeRef insertOp(NNGraph& graph, NodeRef from, NodeRef to, Args&&... args) {
  return detail::insertOperator(graph, from, to, std::make_unique<T>(std::forward<Args>(args)...));
}

/// Replaces an Old by a New with its edges, its label and the attributes that `args` do not set.
template <typename New, typename Old = NeuralNetOperator, typename... Args>
NodeRef convertNode(NNGraph& graph, NodeRef node, Args&&... args) {
  get<Old>(node);
  return detail::convertOperator(graph, node, std::make_unique<New>(std::forward<Args>(args)...));
}

/// Makes a value the last result of another operator.
void replaceProducer(NodeRef value, NodeRef producer);
/// Has all that use or return `from` use `to`, but for the producer of `to`.
void replaceAllUsesWith(NodeRef from, NodeRef to);
/// Appends the operands of one operator to those of another, and leaves it none.
void replaceAsConsumer(NodeRef from, NodeRef to);

/// Makes a module whole after edits by hand, in linear time. Each new operator goes into the
/// innermost block that has all its consumers, every block is put in order, and types are worked
/// out again. In a module that came from no ONNX file, a value that is used but neither made nor
/// constant becomes an input.
///
/// Throws, with nothing changed, for a graph that is not bipartite, a second producer, a cycle, a
/// use outside a value's block or an operator that does not fit its definition. If types do not
/// agree it throws too, with the operators placed.
void coalesceInsertedDataDependencies(NNModule* module);

}  // namespace nn
}  // namespace nom::repr
