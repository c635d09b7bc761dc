// Adds standard operators, and computes at once those that are small and have constant operands:
// an axis or a condition must be known while lowering goes on.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Builder.h"

namespace nom::transforms::lowering {

using repr::Attributes;
using repr::Ints;
using repr::NodeRef;
using Nodes = std::vector<NodeRef>;

class Emitter {
 public:
  explicit Emitter(const repr::Builder& builder) : builder_(builder) {}
  repr::Builder& builder() { return builder_; }
  int opset() const { return builder_.module().opset; }

  /// A composite that is newer than the module's opset is spelled out.
  NodeRef op(std::string_view name, const Nodes& operands, Attributes attributes = {});
  Nodes ops(std::size_t count, std::string_view name, const Nodes& operands,
            Attributes attributes = {});

  NodeRef constant(TensorData data) { return builder_.constant(std::move(data)); }
  NodeRef integer(std::int64_t value, DType dtype = DType::Int64);
  NodeRef ints(const Ints& values) { return builder_.ints(values); }
  NodeRef number(double value, NodeRef like) { return builder_.number(value, like); }

  NodeRef cast(NodeRef value, DType dtype);
  /// The size of one axis, as a scalar.
  NodeRef size(NodeRef tensor, std::int64_t axis);
  /// Scalars as a tensor of rank 1.
  NodeRef list(const Nodes& scalars);
  /// A 0 in `shape` is a size, as in PyTorch.
  NodeRef reshape(NodeRef tensor, NodeRef shape);
  NodeRef concat(const Nodes& parts, std::int64_t axis = 0);

 private:
  NodeRef folded(NodeRef result);

  repr::Builder builder_;
};

DType dtypeOf(NodeRef value);
/// Throws if it is not known.
std::int64_t rankOf(NodeRef value);
/// What is known of the elements of an integer list; nothing if not even how many.
std::optional<Dims> elementsOf(NodeRef list);
/// `first`, `first + 1`, ..., up to but without `end`.
Ints rangeOf(std::int64_t first, std::int64_t end);

}  // namespace nom::transforms::lowering
