// A model: one data-flow graph, ordered and nested by blocks.
//
// Operators inside If and Loop are in the same graph as all others, so the use of an outer value
// is an ordinary edge. Build a module with a Builder, and change it with a Rewriter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nomnigraph/Representations/Operators.h"

namespace nom::repr {

inline constexpr int kMaxBlockDepth = 256;

/// A list of operators, each after those that it depends on, and then a Return.
class Block {
 public:
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  /// Its role in its operator, such as "then_branch".
  const std::string& name() const { return name_; }
  /// The operator that holds it, and that one's block. Null for the body of a module.
  NodeRef owner() const { return owner_; }
  Block* parent() const;
  int depth() const { return depth_; }
  /// Whether `other` is this block or lies anywhere inside it.
  bool encloses(const Block& other) const;

  const std::vector<NodeRef>& parameters() const { return parameters_; }
  std::vector<NodeRef> results() const;
  /// The first operator or, in an empty block, the Return.
  NodeRef firstInstruction() const;
  NodeRef terminator() const { return terminator_; }
  /// A snapshot, in order, without the operators of inner blocks.
  std::vector<NodeRef> operators() const;

  /// What a file said of this block that has no place above, in the file's own encoding.
  std::string preserved;

 private:
  friend Instruction;
  friend detail::Editor;
  Block() = default;

  std::string name_;
  NodeRef owner_;
  NodeRef terminator_;
  std::vector<NodeRef> parameters_;
  Instruction* first_ = nullptr;
  int depth_ = 0;
};

/// What belongs to a model's file more than to its graph.
struct ModelInfo {
  /// 0 for a model that came from no ONNX file.
  std::int64_t irVersion = 0;
  /// The versions of the operator domains, in the file's order; ONNX's own has `NNModule::opset`.
  std::vector<std::pair<std::string, std::int64_t>> domains;
  std::vector<std::shared_ptr<const OpDef>> functions;
  /// The file that it was read from, and those beside it that held weights. All are canonical.
  std::string sourceFile;
  std::vector<std::string> dataFiles;
  /// All other fields, in the file's own encoding.
  std::string preserved;
};

class NNModule {
 public:
  static constexpr int kDefaultOpset = 20;

  explicit NNModule(int opsetVersion = kDefaultOpset);

  NNGraph dataFlow;
  /// The ONNX opset that the model is written in. Nothing newer can be added to it.
  int opset;
  ModelInfo info;

  Block& body() const { return *body_; }
  const std::vector<NodeRef>& inputs() const { return body_->parameters(); }
  std::vector<NodeRef> outputs() const { return body_->results(); }
  /// Every operator, in order, each followed by those inside its blocks.
  std::vector<NodeRef> opsInOrder() const;
  /// The input of that name. Throws, with the nearest name, if there is none.
  NodeRef inputNamed(std::string_view name) const;

  /// Narrows an input to one shape, and with it all that follows. Throws if the input cannot have
  /// that shape or an operator cannot take it, and then leaves the module as it was.
  void fixInputShape(std::string_view name, const Shape& shape);

  /// An independent module that shares the weights.
  NNModule copy() const;

  // Edits by hand, like those of Edits.h: end them with nn::coalesceInsertedDataDependencies.

  /// A value whose name starts with `prefix` and is no other value's. Linear in the module.
  NodeRef createUniqueDataNode(std::string_view prefix = "_unique");
  /// Deletes the subgraph, and has the unconnected operator `op` read `inputs` and make `outputs`
  /// in its place. Throws, with nothing changed, unless the two lists cover its whole boundary.
  void replaceSubgraph(const NNSubgraph& subgraph, NodeRef op, const std::vector<NodeRef>& inputs,
                       const std::vector<NodeRef>& outputs);
  template <typename T, typename... Args>
  NodeRef replaceSubgraphWithOperator(const NNSubgraph& subgraph,
                                      const std::vector<NodeRef>& inputs,
                                      const std::vector<NodeRef>& outputs, Args&&... args) {
    const NodeRef op = dataFlow.createNode(std::make_unique<T>(std::forward<Args>(args)...));
    try {
      replaceSubgraph(subgraph, op, inputs, outputs);
    } catch (...) {
      dataFlow.deleteNode(op);
      throw;
    }
    return op;
  }
  /// Deletes its nodes, but for inputs of the module. Throws, with nothing changed, if what stays
  /// would lose an operand or a result.
  void deleteSubgraph(const NNSubgraph& subgraph);

 private:
  friend detail::Editor;

  std::unique_ptr<Block> body_;
  std::uint64_t anonymousDims_ = 0;
};

}  // namespace nom::repr
