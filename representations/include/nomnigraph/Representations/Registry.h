// The operators that a program knows: the standard ones, and any that it adds.
//
//   Registry registry;
//   registry.add({.name = "acme::Cube", .operands = {"x"}, .meta = likeFirst, .cpu = cubeOnCpu});
//   NNModule model = loadModel("model.onnx", registry);
//
// A registry is a value. Copies are independent, and share the operators that they have in common.
// A node keeps its operator alive, so a module may outlive the registry that it was read with.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "nomnigraph/Representations/Operators.h"

namespace nom::repr {

class Registry {
 public:
  /// The operators that every registry extends.
  static const Registry& standard();

  /// A name without a domain is one of ONNX's. Its operands, attributes and opsets then come from
  /// its schemas, and `def` states only what those cannot say. Throws, with nothing added, if the
  /// name is taken or the definition could not work.
  const OpDef& add(OpDef def);
  /// Adds an operator that exists already, such as one of another registry.
  const OpDef& add(std::shared_ptr<const OpDef> def);

  /// The operator that gives `name` its meaning at `opset`, or null.
  const OpDef* find(std::string_view name, int opset = kNewestOpset) const;
  /// Throws, with the nearest name, if there is none.
  const OpDef& named(std::string_view name) const;
  /// Those that were added to this registry, in order.
  const std::vector<std::shared_ptr<const OpDef>>& operators() const { return operators_; }

 private:
  const OpDef* findOwn(std::string_view name, int since, int until) const;

  std::vector<std::shared_ptr<const OpDef>> operators_;
  std::unordered_multimap<std::string_view, const OpDef*> byName_;
  bool isStandard_ = false;
};

}  // namespace nom::repr
