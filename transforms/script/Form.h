// How an object crosses the edge of a branch or a loop, where only tensors and sequences can.
//
// A form is what all objects that may cross at one place have in common.
#pragma once

#include "Aliases.h"
#include "nomnigraph/Support/FunctionRef.h"

namespace nom::transforms::lowering {

struct Form {
  /// Never List, which crosses as a Sequence.
  Kind kind = Kind::Unset;
  /// Of a Sequence: that of its tensors.
  Type type;
  std::string text;
  Storages storages;
  std::vector<Form> parts;

  /// Makes it hold for `item` too, and returns whether that changed it. Throws if it cannot.
  bool widen(const Item& item, const Aliases& aliases);
  /// Appends the values by which `item` crosses.
  void pack(Builder& e, const Item& item, Nodes& values) const;
  /// The object on the other side. `next` gives each value in turn, and is told its type.
  Item unpack(FunctionRef<NodeRef(const Type&)> next) const;
};

}  // namespace nom::transforms::lowering
