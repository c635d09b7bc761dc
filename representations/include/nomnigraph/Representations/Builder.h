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
  /// Stands for an optional operand that is left out.
  Val absent();

  /// Adds an operator of the table, and returns its result.
  Val op(std::string_view name, std::initializer_list<NodeRef> operands,
         Attributes attributes = {});
  Val op(const OpDef& def, std::span<const NodeRef> operands, Attributes attributes = {});
  /// The same, with any number of results.
  std::vector<NodeRef> ops(std::size_t resultCount, const OpDef& def,
                           std::span<const NodeRef> operands, Attributes attributes = {});

  /// An operator with blocks is added in three steps: begin it, fill each block, and finish it.
  NodeRef begin(const OpDef& def, std::span<const NodeRef> operands, Attributes attributes = {});
  Builder addBlock(NodeRef op, std::string name);
  std::vector<NodeRef> finish(NodeRef op, std::size_t resultCount);

 protected:
  /// Inserts before an instruction, and notes each node that it makes in `journal`.
  Builder(NNModule& module, NodeRef before, std::vector<NodeRef>* journal)
      : module_(&module), before_(before), journal_(journal) {}

 private:
  friend detail::Editor;

  NodeRef add(std::unique_ptr<Value> value);
  void addResults(NodeRef op, std::size_t resultCount);
  void requireVisible(NodeRef operand);

  NNModule* module_;
  NodeRef before_;
  std::vector<NodeRef>* journal_ = nullptr;
};

inline Val Val::number(double value) const { return builder_->number(value, *this); }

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
