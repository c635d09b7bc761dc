// From the blocks of a module to the fields of a GraphProto or a FunctionProto.
#pragma once

#include <deque>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "Schema.h"
#include "nomnigraph/Internal/HashIndex.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::onnx {

class GraphWriter {
 public:
  using Initializer = std::pair<std::string_view, repr::NodeRef>;

  /// Gives every value a name of its own, which for inputs and outputs is the one they have.
  explicit GraphWriter(const repr::NNModule& module);

  /// All of the main graph but its initializers. Below IR version 4 those are inputs as well.
  void putMainGraph(std::string& out, bool weightsAreInputs);
  /// After putMainGraph: the constants, and the inputs that have a default.
  const std::vector<Initializer>& initializers() const { return initializers_; }
  std::string_view nameOf(repr::NodeRef value) const { return names_[value.id()]; }

  void putFunctionBody(std::string& out);

 private:
  void claimName(repr::NodeRef value, bool mustKeep);
  void claimNamesInNotes(repr::NodeRef op);
  std::string_view freshName(std::string_view stem);

  std::string encodeBlock(const repr::Block& block);
  /// Whoever runs an operator that we do not know may not let its block see the graph around it.
  void putOwnConstants(std::string& out, const repr::Block& block);
  void putInterface(std::string& out, const repr::Block& block,
                    const std::vector<std::string_view>& results);
  /// Writes the block's nodes, and returns the names of its results.
  std::vector<std::string_view> putNodes(std::string& out, Tag tag, const repr::Block& block);
  void encodeNode(std::string& message, repr::NodeRef op);
  void putBlocks(std::string& message, const repr::NeuralNetOperator& op);
  std::string_view read(repr::NodeRef value);

  const repr::NNModule& module_;
  std::vector<std::string_view> names_;
  std::vector<bool> isRead_;
  NameMap<bool> isTaken_;
  std::deque<std::string> madeUp_;
  std::size_t serial_ = 0;
  std::vector<Initializer> initializers_;
  /// Values that the file's notes know by another name than their own.
  std::vector<std::pair<std::string_view, repr::NodeRef>> aliases_;
  std::set<std::string_view> unlisted_;
  bool isFunction_ = false;
};

}  // namespace nom::onnx
