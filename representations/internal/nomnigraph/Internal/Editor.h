// The raw edits under Builder, Rewriter and the readers. They check nothing and tell no listener.
#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "nomnigraph/Representations/Builder.h"

namespace nom::repr::detail {

struct Editor {
  /// A block with only its Return. `owner` is null for the body of a module.
  static std::unique_ptr<Block> createBlock(NNGraph& graph, NodeRef owner, std::string name);
  static Block& addBlock(NNGraph& graph, NodeRef op, std::string name);
  /// Deletes one block of an operator, with all that is in it.
  static void eraseBlock(NNGraph& graph, NodeRef op, std::size_t index);
  static void addParameter(Block& block, NodeRef value);
  static void removeParameter(Block& block, NodeRef value);
  /// The Return of the block whose parameter this is.
  static NodeId parameterOf(const Tensor& tensor) { return tensor.parameterOf_; }

  /// Puts an instruction, which may be placed already, just before another.
  static void place(NodeRef instruction, NodeRef before);
  static void unplace(Instruction& instruction) noexcept;
  /// The next in its block, which for the last operator is the Return.
  static NodeRef next(NodeRef op);

  /// Adds an operator as it is, with no results yet.
  static NodeRef addOperator(Builder& builder, std::unique_ptr<NeuralNetOperator> op,
                             std::span<const NodeRef> operands);
  static NodeRef addResult(Builder& builder, NodeRef op, std::unique_ptr<Tensor> result);
  /// Deletes an operator with its results and blocks. Appends to `released` the values it read.
  static void erase(NNGraph& graph, NodeRef op, std::vector<NodeRef>* released = nullptr);

  static bool isTentative(const Instruction& instruction) { return instruction.isTentative_; }
  static void setTentative(Instruction& instruction, bool is) { instruction.isTentative_ = is; }
  static Dim freshDim(NNModule& module) { return Dim::anonymous(module.anonymousDims_++); }
  /// With a fresh dimension in the place of each unknown one.
  static Type withIdentities(NNModule& module, Type type);
  /// The type of an input that a file declares, with a namesake for each name that is in `taken`.
  static Type withOwnSizes(NNModule& module, const Type& declared, std::set<std::string>& taken);
  /// So that dimensions copied from `source` never meet fresh ones of the same serial.
  static void continueDims(NNModule& module, const NNModule& source) {
    module.anonymousDims_ = source.anonymousDims_;
  }
};

/// Unchecked access by id, for inner loops.
inline Tensor& tensorAt(const NNGraph& graph, NodeId id) {
  return static_cast<Tensor&>(*graph.nodeData(id));
}
inline Instruction& instructionAt(const NNGraph& graph, NodeId id) {
  return static_cast<Instruction&>(*graph.nodeData(id));
}
/// Null for a Return.
inline NeuralNetOperator* operatorAt(const NNGraph& graph, NodeId id) {
  Value* value = graph.nodeData(id).get();
  return NeuralNetOperator::classof(value) ? static_cast<NeuralNetOperator*>(value) : nullptr;
}
/// kNoId for an input or a constant.
inline NodeId producerAt(const Topology& topology, NodeId value) {
  const EdgeId edge = topology.inEdges(value).front();
  return edge == kNoId ? kNoId : topology.tail(edge);
}

}  // namespace nom::repr::detail
