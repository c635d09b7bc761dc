// What the nodes of an NNGraph hold.
//
// The graph is bipartite. A Tensor node is a value, with at most one producer. An Instruction node
// is an operator, whose in-edges are its operands and whose out-edges its results, or the Return
// that ends a block. Being returned is therefore a use like any other.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "nomnigraph/Graph/Graph.h"
#include "nomnigraph/Representations/Attributes.h"
#include "nomnigraph/Representations/Type.h"

namespace nom::repr {

class Block;
struct OpDef;
namespace detail {
struct Editor;
}

class Value {
 public:
  enum class ValueKind : std::uint8_t { Tensor, Return, Operator, GenericOperator };

  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;
  virtual ~Value() = default;

  ValueKind getValueKind() const { return valueKind_; }
  static bool classof(const Value* /*value*/) { return true; }

 protected:
  explicit Value(ValueKind kind) : valueKind_(kind) {}

 private:
  ValueKind valueKind_;
};

using NNGraph = Graph<std::unique_ptr<Value>>;
using NNSubgraph = NNGraph::SubgraphType;
using NodeRef = NNGraph::NodeRef;
using EdgeRef = NNGraph::EdgeRef;

/// The dependencies that no edge shows, for the graph algorithms: an operator with blocks comes
/// after all that is in them, and their parameters come after its operands.
std::vector<std::pair<NodeId, NodeId>> impliedEdges(const NNGraph& graph);

class Data : public Value {
 public:
  static bool classof(const Value* value) { return value->getValueKind() == ValueKind::Tensor; }

 protected:
  Data() : Value(ValueKind::Tensor) {}
};

class NeuralNetData : public Data {
 public:
  /// May be empty, and need not be unique: a writer makes up what its format needs.
  const std::string& getName() const { return name_; }
  void setName(std::string name) { name_ = std::move(name); }

 protected:
  explicit NeuralNetData(std::string name) : name_(std::move(name)) {}

 private:
  std::string name_;
};

class Tensor final : public NeuralNetData {
 public:
  /// What a file said of a value beyond its name and data, in the file's own encoding.
  struct Preserved {
    std::string declaredType;
    std::string notes;
    std::string dataNotes;
    /// `declaredType`, decoded. Its sizes may be stale, so no rewrite relies on them.
    Type statedType;
    /// Of a sparse tensor, which is no constant and stays as its file has it: makes all its
    /// elements.
    std::function<TensorData()> densify;
  };

  explicit Tensor(std::string name = "", Type type = {});
  ~Tensor() override;

  const Type& getType() const { return type_; }
  void setType(Type type) { type_ = std::move(type); }

  /// An input of the module, or of a block.
  bool isParameter() const { return parameterOf_ != kNoId; }
  /// The elements of a constant, or null. Constants belong to no block and are visible in all.
  const TensorData* getConstant() const { return isParameter() ? nullptr : data(); }
  /// What an input is if the caller does not give it, or null. That is no constant.
  const TensorData* getDefault() const { return isParameter() ? data() : nullptr; }
  /// Makes this a constant or, for an input, sets its default.
  void setData(TensorData data);

  const Preserved& getPreserved() const;
  void setPreserved(Preserved preserved);
  /// Whether a file is to state its type, though it is no input or output.
  bool isAnnotated() const { return isAnnotated_; }
  void setAnnotated(bool is) { isAnnotated_ = is; }

 private:
  friend detail::Editor;
  struct Details {
    TensorData data;
    Preserved preserved;
  };
  const TensorData* data() const { return details_ && details_->data ? &details_->data : nullptr; }

  Type type_;
  std::unique_ptr<Details> details_;
  NodeId parameterOf_ = kNoId;  // the Return of its block
  bool isAnnotated_ = false;
};

/// Destroying an instruction takes it out of its block.
class Instruction : public Value {
 public:
  ~Instruction() override;

  /// Null for an operator that was put into the graph by hand and not yet placed.
  Block* getBlock() const { return block_; }
  /// Grows along a block, in which every instruction comes after its operands' producers.
  std::uint64_t getOrderKey() const { return orderKey_; }
  static bool classof(const Value* value) { return !Data::classof(value); }

 protected:
  using Value::Value;

 private:
  friend Block;
  friend detail::Editor;

  bool isTentative_ = false;  // made by an edit that has not been committed
  NodeId id_ = kNoId;
  Block* block_ = nullptr;
  Instruction* previous_ = nullptr;
  Instruction* next_ = nullptr;
  std::uint64_t orderKey_ = 0;
};

/// The end of a block. Its operands are the block's results.
class Return final : public Instruction {
 public:
  Return() : Instruction(ValueKind::Return) {}
  static bool classof(const Value* value) { return value->getValueKind() == ValueKind::Return; }
};

/// A number for an operator's name that is the same in every run.
constexpr std::uint64_t hashName(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char c : name) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return hash;
}

/// The base of whatever a program wants to note on an operator. It is neither copied nor saved.
class Annotation {
 public:
  virtual ~Annotation() = default;
};

class NeuralNetOperator : public Instruction {
 public:
  /// Each built-in operator has its own kind, `kindOf("Gelu")`; all others are generic.
  enum class NNKind : std::uint64_t {
    GenericOperator = 0,
    Add = hashName("Add"),
    AveragePool = hashName("AveragePool"),
    BatchNormalization = hashName("BatchNormalization"),
    Clip = hashName("Clip"),
    Concat = hashName("Concat"),
    Conv = hashName("Conv"),
    ConvTranspose = hashName("ConvTranspose"),
    Flatten = hashName("Flatten"),
    MaxPool = hashName("MaxPool"),
    Relu = hashName("Relu"),
    Reshape = hashName("Reshape"),
    Slice = hashName("Slice"),
    Softmax = hashName("Softmax"),
    Sum = hashName("Sum"),
  };
  static constexpr NNKind kindOf(std::string_view name) { return NNKind{hashName(name)}; }

  /// Any operator: a GenericOperator unless `def` is built in.
  static std::unique_ptr<NeuralNetOperator> create(const OpDef& def, Attributes attributes = {});
  ~NeuralNetOperator() override;

  const OpDef& getDef() const { return *def_; }
  NNKind getKind() const;
  /// What it does: "Add", or "acme::Swish".
  const std::string& getName() const;
  /// What this one node is called in its model. May be empty.
  const std::string& getLabel() const { return label_; }
  void setLabel(std::string label) { label_ = std::move(label); }

  /// Those that were given, in their order.
  const Attributes& getAttributes() const;
  /// The given value, else the default, else no value.
  const AttributeValue& getAttribute(std::string_view name) const;
  void setAttribute(std::string name, AttributeValue value);
  bool hasAttribute(std::string_view name) const { return hasValue(getAttribute(name)); }
  /// These throw if there is no value of that type.
  std::int64_t getInt(std::string_view name) const;
  double getFloat(std::string_view name) const;
  const std::string& getString(std::string_view name) const;
  const Ints& getInts(std::string_view name) const;

  /// Null unless one was set.
  const Annotation* getAnnotation() const;
  Annotation* getMutableAnnotation();
  void setAnnotation(std::unique_ptr<Annotation> annotation);

  /// The branches of an If, the body of a Loop.
  std::span<const std::unique_ptr<Block>> getBlocks() const;
  /// Throws if there is none of that name.
  Block& getBlockNamed(std::string_view name) const;

  /// What a file said of this node that has no place above, in the file's own encoding.
  const std::string& getPreserved() const;
  void setPreserved(std::string preserved);

  static bool classof(const Value* value) { return value->getValueKind() >= ValueKind::Operator; }

 protected:
  NeuralNetOperator(ValueKind kind, const OpDef& def, Attributes attributes);

 private:
  friend detail::Editor;
  struct Details;
  Details& details();

  const OpDef* def_;
  std::string label_;
  std::unique_ptr<Details> details_;
};

/// An operator that is not built in: a vendor's, a model's function or a user's `op`.
class GenericOperator final : public NeuralNetOperator {
 public:
  /// An operator of which only the name is known, such as "acme::Square".
  explicit GenericOperator(std::string_view name = "GenericOperator");
  explicit GenericOperator(std::shared_ptr<const OpDef> def, Attributes attributes = {});

  static bool classof(const Value* value) {
    return value->getValueKind() == ValueKind::GenericOperator;
  }

 private:
  std::shared_ptr<const OpDef> owner_;
};

}  // namespace nom::repr
