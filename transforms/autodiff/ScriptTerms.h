// Adds operators to a script, and the results of `grad` statements in the form that a script has.
#pragma once

#include <map>

#include "Formulas.h"

namespace nom::autodiff {

/// Whether a script calls it a tensor, with a type or without.
bool isScriptTensor(NodeRef value);

/// Adds a result of the type "Tensor", "int", "int[]" and so on.
NodeRef addScriptResult(Builder& e, NodeRef op, const std::string& type = "Tensor");
NodeRef addScriptOp(Builder& e, std::string_view kind, const Nodes& operands,
                    const std::string& type = "Tensor", repr::Attributes attributes = {});
NodeRef addScriptZeros(Builder& e, NodeRef like);
/// The backward graph has constants and lists of its own, so the forward one need not save any.
NodeRef copyIfConstant(Builder& e, NodeRef value);

/// Builds the entries of one statement.
class ScriptTerms {
 public:
  ScriptTerms(Builder& builder, const rules::detail::Bindings& bindings)
      : e_(builder), bindings_(bindings) {}
  NodeRef build(const rules::detail::Term& term);

 private:
  NodeRef call(const rules::detail::Term& term);
  NodeRef constant(const repr::AttributeValue& value);
  Nodes buildAll(const std::vector<rules::detail::Term>& terms);

  Builder& e_;
  const rules::detail::Bindings& bindings_;
  std::map<std::size_t, NodeRef> shared_;
};

}  // namespace nom::autodiff
