// What a value of a script stands for while the script is lowered.
//
// Two values that are one Python object share one Object, so a change in place shows in both.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms::lowering {

using repr::Builder;
using repr::Ints;
using repr::NodeRef;
using Nodes = std::vector<NodeRef>;

enum class Kind : std::uint8_t {
  /// Also an undefined gradient, which stands for zero.
  None,
  /// prim::Uninitialized: what a branch gives for a value that will not be read.
  Unset,
  Tensor,
  /// An int, a float or a bool, as int64, float64 or bool of rank 0.
  Number,
  /// An int[], as int64 of rank 1.
  IntList,
  /// A string or a device.
  Text,
  /// These two have `items`, and exist only while lowering.
  Tuple,
  List,
  /// A list of tensors that exists at run time.
  Sequence,
};

/// Memory that an object may share with others. Odd numbers are those of lists themselves.
using Storage = std::uint64_t;
using Storages = std::set<Storage>;

struct Object;
using Item = std::shared_ptr<Object>;
using Items = std::vector<Item>;

struct Contents {
  Kind kind = Kind::None;
  NodeRef value;
  Items items;
  std::string text;
  /// Of a Sequence: what holds for each of its tensors.
  Type element;
  /// A tensor that a trace made of a Python number, and that is promoted like one.
  bool isWrapped = false;
  /// How deep `items` nest, and how many there are in all.
  std::size_t depth = 0, weight = 1;
};

struct Object : Contents {
  /// The first value of the script that stood for it.
  std::string name;
  Storages storages;
  /// When its contents were last right; 0 until Aliases has seen it.
  std::uint64_t time = 0;
  /// The depth of the block that may change it.
  int owner = 0;
};

Item make(Kind kind, NodeRef value = nullptr);
inline Item tensor(NodeRef value) { return make(Kind::Tensor, value); }
inline Item number(NodeRef value) { return make(Kind::Number, value); }
inline Item intList(NodeRef value) { return make(Kind::IntList, value); }
Item text(std::string value);
Item sequence(NodeRef value, Type element);
/// A Tuple or a List. Throws if it nests or grows beyond bounds.
Item container(Kind kind, Items items);
Item tensorList(const Nodes& values);

/// "a tensor", "None".
std::string_view describe(Kind kind);

/// What holds of a tensor that has either type. Unknown gives way; two element types throw.
Type commonType(const Type& a, const Type& b);
/// What holds for each tensor of a List or a Sequence.
Type elementType(const Object& list);
/// A List of tensors or a Sequence at run time. An empty List gets the element type `dtype`.
NodeRef asSequence(Builder& e, const Object& list, DType dtype);
/// `index` may count from the end.
Item itemAt(Builder& e, const Object& list, NodeRef index);
/// The items of a tuple or a list. Throws unless their number is known.
Items itemsOf(Builder& e, const Object& list);

}  // namespace nom::transforms::lowering
