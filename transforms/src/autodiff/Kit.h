// What backward code is built with. Of a forward value these read no more than its shape.
#pragma once

#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Support/FunctionRef.h"
#include "script/Emitter.h"

namespace nom::autodiff {

using repr::Attributes;
using repr::Ints;
using repr::NodeRef;
using transforms::lowering::dtypeOf;
using transforms::lowering::Nodes;
using transforms::lowering::rangeOf;
using transforms::lowering::rankOf;

inline bool isSequence(NodeRef value) {
  return repr::nn::getType(value).kind() == Type::Kind::Sequence;
}

/// An extent is a size or a position, as a list of one int64.
class Kit : public transforms::lowering::Emitter {
 public:
  using Emitter::Emitter;

  NodeRef add(NodeRef a, NodeRef b) { return op("Add", {a, b}); }
  NodeRef sub(NodeRef a, NodeRef b) { return op("Sub", {a, b}); }
  NodeRef mul(NodeRef a, NodeRef b) { return op("Mul", {a, b}); }
  NodeRef div(NodeRef a, NodeRef b) { return op("Div", {a, b}); }
  /// `then` where a < b, and else `otherwise`.
  NodeRef ifLess(NodeRef a, NodeRef b, NodeRef then, NodeRef otherwise);

  NodeRef shape(NodeRef x) { return op("Shape", {x}); }
  NodeRef extent(NodeRef x, std::int64_t axis);
  /// The number of elements, as an extent.
  NodeRef count(NodeRef x);
  NodeRef flat(NodeRef x) { return op("Reshape", {x, ints({-1})}); }
  NodeRef unsqueeze(NodeRef x, const Ints& axes);
  NodeRef transpose(NodeRef x, const Ints& order) {
    return op("Transpose", {x}, {{"perm", order}});
  }
  NodeRef slice(NodeRef x, NodeRef starts, NodeRef ends, const Ints& axes);
  /// 0, 1, ... up to an extent.
  NodeRef positions(NodeRef end);

  /// The gradient that stands for nothing, of a tensor or a sequence.
  NodeRef zerosLike(NodeRef x);
  /// Undoes a broadcast to `size`, whether or not ranks are known.
  NodeRef sumToSize(NodeRef gradient, NodeRef size);
  /// Zeros in the shape `size`, plus `updates` at `indices` along an axis.
  NodeRef scatterAdd(NodeRef size, NodeRef indices, NodeRef updates, std::int64_t axis);

  using LoopBody = FunctionRef<Nodes(Kit& inner, NodeRef trip, const Nodes& carried)>;
  /// The body returns the carried values, and then any that are to be stacked. Without `types`,
  /// only the element types of the carried values are known inside.
  Nodes loop(NodeRef trips, const Nodes& initial, LoopBody body, std::vector<Type> types = {});
  /// Ends this kit's block with these results, each under a name of its own.
  void give(const Nodes& results);
  /// Throws a Refusal if the module's opset is older.
  void needOpset(int least, std::string_view what) const;
};

/// The operator that made a forward value.
struct Forward {
  /// Throws unless the operator's name holds `kind`.
  Forward(NodeRef value, std::string_view kind);

  bool has(std::size_t index) const {
    return index < operands.size() && !repr::nn::isAbsent(operands[index]);
  }

  NodeRef result;
  const repr::NeuralNetOperator* op = nullptr;
  Nodes operands;
};

/// The helpers by name, without their prefix.
class HelperTable {
 public:
  using General = std::function<Nodes(Kit&, const repr::BodyCall&)>;
  /// Takes a gradient and the forward result that it is about.
  using OfForward = NodeRef (*)(Kit&, NodeRef gradient, const Forward&);

  repr::OpDef& add(const char* name, std::vector<repr::OperandDef> operands, General body);
  void add(const char* name, const char* kind, OfForward body);

  std::vector<repr::OpDef> rows;
};

void addWindowHelpers(HelperTable& table);
void addSequenceHelpers(HelperTable& table);

/// The length of a sequence's gradient, as an extent.
NodeRef elementsInSequence(Kit& e, NodeRef sequence);
/// The first `length` tensors.
NodeRef startOfSequence(Kit& e, NodeRef sequence, NodeRef length);
NodeRef emptySequence(Kit& e, DType dtype);

}  // namespace nom::autodiff
