// Adds operators to a module, in order, and works out their types.
//
//   NNModule module;
//   Builder b(module);
//   const Val x = b.input("x", {DType::Float32, {Dim::named("batch"), 4}});
//   b.output(x * b.op("Sigmoid", {x}) + 1.0, "y");
//
// A call that cannot be carried out throws, and adds no operator.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::repr {

/// A change that would leave a module wrong. It makes a rule decline, and is an Error elsewhere.
class Refusal : public Error {
 public:
  enum class Cause : std::uint8_t { Type, Cycle, Scope, Opset, NoChange };

  Refusal(Cause cause, const std::string& message) : Error(message), cause_(cause) {}
  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

class Builder;

/// A value together with its builder, so that arithmetic on it adds operators.
class Val : public NodeRef {
 public:
  Val(Builder& builder, NodeRef value) : NodeRef(value), builder_(&builder) {}
  Builder& builder() const { return *builder_; }
  const Type& type() const { return nn::getType(*this); }
  /// A scalar of this value's element type.
  Val number(double value) const;

 private:
  Builder* builder_;
};

class Builder {
 public:
  /// Appends to the module's body, or to a block.
  explicit Builder(NNModule& module) : Builder(module, module.body()) {}
  Builder(NNModule& module, Block& block) : module_(&module), before_(block.terminator()) {}

  NNModule& module() const { return *module_; }
  Block& block() const { return *nn::get<Instruction>(before_)->getBlock(); }

  /// Adds a parameter or a result to the block. A non-empty `name` renames the value.
  Val input(std::string name, Type type);
  void output(NodeRef value, std::string name = "");

  Val constant(TensorData data, std::string name = "");
  Val ints(const Ints& values) { return constant(TensorData::of(values)); }
  /// A scalar with the element type of `like`, by way of a CastLike if that is not known.
  Val number(double value, NodeRef like);
  Val integer(std::int64_t value, NodeRef like);
  Val integer(std::int64_t value, DType dtype = DType::Int64);
  /// Stands for an optional operand that is left out.
  Val absent();

  /// Adds a standard operator, or any other by its definition, and returns its result.
  Val op(std::string_view name, std::initializer_list<NodeRef> operands,
         Attributes attributes = {});
  Val op(std::string_view name, std::span<const NodeRef> operands, Attributes attributes = {});
  Val op(const OpDef& def, std::span<const NodeRef> operands, Attributes attributes = {});
  Val op(const OpDef& def, std::initializer_list<NodeRef> operands, Attributes attributes = {}) {
    return op(def, std::span(operands), std::move(attributes));
  }
  /// The same, with any number of results.
  std::vector<NodeRef> ops(std::size_t resultCount, const OpDef& def,
                           std::span<const NodeRef> operands, Attributes attributes = {});

  std::vector<NodeRef> ops(std::size_t resultCount, std::string_view name,
                           const std::vector<NodeRef>& operands, Attributes attributes = {});

  // Common operators. Each adds nothing where its operand is the answer already. An extent is a
  // size or a position, as a list of one int64.

  Val add(NodeRef a, NodeRef b) { return op("Add", {a, b}); }
  Val sub(NodeRef a, NodeRef b) { return op("Sub", {a, b}); }
  Val mul(NodeRef a, NodeRef b) { return op("Mul", {a, b}); }
  Val div(NodeRef a, NodeRef b) { return op("Div", {a, b}); }
  Val cast(NodeRef x, DType to);
  /// To the element type of `like`, also if that is not known yet.
  Val castLike(NodeRef x, NodeRef like);
  Val shape(NodeRef x) { return op("Shape", {x}); }
  /// The size of an axis, as a scalar and as an extent.
  Val size(NodeRef x, std::int64_t axis) { return op("Gather", {shape(x), integer(axis)}); }
  Val extent(NodeRef x, std::int64_t axis);
  /// The number of elements, as an extent.
  Val count(NodeRef x) { return unsqueeze(op("Size", {x}), {0}); }
  /// 0, 1, ... up to an extent.
  Val positions(NodeRef end);
  /// Scalars as a list.
  Val list(const std::vector<NodeRef>& scalars);
  /// No parts give an empty list.
  Val concat(const std::vector<NodeRef>& parts, std::int64_t axis = 0);
  /// A 0 in `sizes` is a size like any other.
  Val reshape(NodeRef x, NodeRef sizes);
  Val flat(NodeRef x) { return op("Reshape", {x, ints({-1})}); }
  Val unsqueeze(NodeRef x, const Ints& axes);
  Val transpose(NodeRef x, Ints permutation);
  Val slice(NodeRef x, NodeRef starts, NodeRef ends, const Ints& axes);
  /// Always a new value, which can have a name and a type of its own.
  Val copy(NodeRef x);
  /// Inside the body of a function: an attribute of its caller, as a value.
  Val attribute(const AttributeRef& reference);

  /// An operator with blocks is added in three steps: begin it, fill each block, and finish it.
  NodeRef begin(const OpDef& def, std::span<const NodeRef> operands, Attributes attributes = {});
  Builder addBlock(NodeRef op, std::string name);
  std::vector<NodeRef> finish(NodeRef op, std::size_t resultCount);
  /// Ends this builder's block with these results, each under a name of its own.
  void give(const std::vector<NodeRef>& results);

  using LoopBody = FunctionRef<std::vector<NodeRef>(Builder& inner, NodeRef trip,
                                                    const std::vector<NodeRef>& carried)>;
  /// A Loop of so many trips. Its body returns the carried values, and then any that are to be
  /// stacked. Without `types`, only the element types of the carried values are known inside.
  std::vector<NodeRef> loop(NodeRef trips, const std::vector<NodeRef>& initial, LoopBody body,
                            std::vector<Type> types = {});

  /// Builds an operator, or anything that means the same, with the builder that it is given.
  using Shortcut = std::vector<NodeRef> (*)(Builder&, std::size_t resultCount, const OpDef&,
                                            std::span<const NodeRef> operands, Attributes);
  /// A builder at the same place, which hands each operator that is asked for by name to
  /// `shortcut`.
  Builder with(Shortcut shortcut) const;

 protected:
  /// Inserts before an instruction, and notes each node that it makes in `journal`.
  Builder(NNModule& module, NodeRef before, std::vector<NodeRef>* journal)
      : journal_(journal), module_(&module), before_(before) {}

  std::vector<NodeRef>* journal_ = nullptr;

 private:
  friend detail::Editor;

  NodeRef addNode(std::unique_ptr<Value> value);
  std::vector<NodeRef> byName(std::size_t resultCount, std::string_view name,
                              std::span<const NodeRef> operands, Attributes attributes);
  void addResults(NodeRef op, std::size_t resultCount);
  void requireVisible(NodeRef operand);

  NNModule* module_;
  NodeRef before_;
  Shortcut shortcut_ = nullptr;
};

inline Val Val::number(double value) const { return builder_->number(value, *this); }

// The builder's calls once more, for formulas on values.

/// An operator on `first` and the `others`, in its newest meaning whatever the module's opset.
Val make(std::string_view name, Val first, std::initializer_list<NodeRef> others = {},
         Attributes attributes = {});
inline Val cast(Val x, DType to) { return x.builder().cast(x, to); }
inline Val extent(Val x, std::size_t axis) {
  return x.builder().extent(x, static_cast<std::int64_t>(axis));
}
/// To the shape that these lists of sizes give together.
inline Val reshape(Val x, const std::vector<NodeRef>& sizes) {
  return x.builder().reshape(x, x.builder().concat(sizes));
}
inline Val transpose(Val x, Ints order) { return x.builder().transpose(x, std::move(order)); }
inline Val unsqueeze(Val x, const Ints& axes) { return x.builder().unsqueeze(x, axes); }

inline Val operator-(Val a) { return a.builder().op("Neg", {a}); }
inline Val operator+(Val a, NodeRef b) { return a.builder().op("Add", {a, b}); }
inline Val operator-(Val a, NodeRef b) { return a.builder().op("Sub", {a, b}); }
inline Val operator*(Val a, NodeRef b) { return a.builder().op("Mul", {a, b}); }
inline Val operator/(Val a, NodeRef b) { return a.builder().op("Div", {a, b}); }
inline Val operator+(Val a, double b) { return a + a.number(b); }
inline Val operator-(Val a, double b) { return a - a.number(b); }
inline Val operator*(Val a, double b) { return a * a.number(b); }
inline Val operator/(Val a, double b) { return a / a.number(b); }
inline Val operator+(double a, Val b) { return b.number(a) + b; }
inline Val operator-(double a, Val b) { return b.number(a) - b; }
inline Val operator*(double a, Val b) { return b.number(a) * b; }
inline Val operator/(double a, Val b) { return b.number(a) / b; }

}  // namespace nom::repr
