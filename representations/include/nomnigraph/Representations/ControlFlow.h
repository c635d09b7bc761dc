// Control flow as a graph of basic blocks, each a list of a data-flow graph's nodes.
//
// It is a view: derive it from a module or build it by hand, and run any graph algorithm on it.
// Changing it does not change the module. It must not outlive the data-flow graph.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Graph.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::repr {

/// A node that is deleted from its graph leaves the block by itself. Pushing is O(1), and all else
/// is linear in the block. Naming an instruction that it does not have makes a call throw.
template <typename T, typename... U>
class BasicBlock {
 public:
  using NodeRef = typename Graph<T, U...>::NodeRef;

  /// A snapshot, in order.
  std::vector<NodeRef> getInstructions() const {
    std::vector<NodeRef> live = instructions_;
    std::erase_if(live, isGone);
    return live;
  }
  std::vector<NodeRef>* getMutableInstructions() {
    std::erase_if(instructions_, isGone);
    return &instructions_;
  }
  bool hasInstruction(NodeRef node) const {
    return node.isLive() && std::ranges::find(instructions_, node) != instructions_.end();
  }

  void pushInstructionNode(NodeRef node) { instructions_.push_back(live(node)); }
  void insertInstructionBefore(NodeRef node, NodeRef before) {
    if (hasInstruction(node)) throw Error("BasicBlock: it has this instruction already");
    instructions_.insert(find(before), live(node));
  }
  void moveInstructionBefore(NodeRef node, NodeRef before) {
    const auto from = find(node), to = find(before);
    from < to ? std::rotate(from, from + 1, to) : std::rotate(to, from, from + 1);
  }
  /// Takes it out of the block, and leaves it in its graph.
  void deleteInstruction(NodeRef node) { instructions_.erase(find(node)); }

 private:
  static bool isGone(NodeRef node) { return !node.isLive(); }
  static NodeRef live(NodeRef node) {
    if (isGone(node)) nom::detail::failStale("node", !node);
    return node;
  }
  auto find(NodeRef node) {
    const auto found = std::ranges::find(instructions_, live(node));
    if (found == instructions_.end()) throw Error("BasicBlock: it does not have this instruction");
    return found;
  }

  std::vector<NodeRef> instructions_;
};

namespace detail {
template <typename T, typename... U>
BasicBlock<T, U...> basicBlockOf(const Graph<T, U...>&);
}

template <typename G>
using BasicBlockType = decltype(detail::basicBlockOf(std::declval<G>()));

/// What the edges between basic blocks hold.
inline constexpr int kBranchTrue = 1, kBranchFalse = -1, kBranchAlways = 0;

template <typename G>
class ControlFlowGraph : public Graph<BasicBlockType<G>, int> {
 public:
  using BasicBlockRef = typename Graph<BasicBlockType<G>, int>::NodeRef;

  /// The blocks of each function. Its entry is the first.
  std::map<std::string, Subgraph<BasicBlockType<G>, int>> functions;

  /// These two return the entry. Anonymous functions share the name "anonymous".
  BasicBlockRef createNamedFunction(const std::string& name) {
    if (name == "anonymous" || functions.contains(name)) {
      throw Error("createNamedFunction: the name '" + name + "' is taken");
    }
    return createEntry(name);
  }
  BasicBlockRef createAnonymousFunction() { return createEntry("anonymous"); }

 private:
  BasicBlockRef createEntry(const std::string& name) {
    const BasicBlockRef entry = this->createNode();
    functions[name].addNode(entry);
    return entry;
  }
};

using NNCFGraph = ControlFlowGraph<NNGraph>;

/// The module as the function "main", whose first block is its entry and whose last is its exit.
///
/// An If ends its block, with a true and a false edge. A Loop is alone in its block, with a true
/// edge to its body, which leads back, and a false edge onwards. Any other operator with blocks
/// is taken for a loop over each of them, but for a fused group, which is one instruction.
NNCFGraph deriveControlFlow(const NNModule& module);

}  // namespace nom::repr
