// A script: a module that holds TorchScript as it was read, and has not been lowered.
//
// Its operators are unknown ones, named as in the text ("aten::add", "prim::Constant"). What else
// the text said is kept in the `preserved` fields. Those hold protobuf in any other module, so the
// ONNX writer refuses a script, and lowering makes a new module that has none of them.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "nomnigraph/Representations/Queries.h"

namespace nom::repr::script {

/// The name of the block that the text prints after the graph, as `with prim::X_0 = graph(...)`.
inline constexpr std::string_view kSubgraph = "Subgraph";

bool isScript(const NNModule& module);
void markAsScript(NNModule& module);

/// A value's type as it was spelled, such as "int[]"; empty for a value that a rule made.
const std::string& spelledType(NodeRef value);
void setSpelledType(NodeRef value, std::string type);

struct Origin {
  /// 0 for an operator that came from no text.
  std::size_t line = 0;
  /// What followed the operands: a scope, a comment.
  std::string tail;
};
Origin originOf(NodeRef op);
void setOrigin(NodeRef op, const Origin& origin);

/// Whether operators of this name change their first operand: "aten::add_", "aten::append".
bool changesOperand(std::string_view kind);
bool changesAnyValue(const NNModule& module);

std::shared_ptr<const OpDef> defineScriptOperator(std::string_view kind);
/// prim::DifferentiableGraph outside a script: a composite whose body is its block.
const std::shared_ptr<const OpDef>& differentiableGraph();

}  // namespace nom::repr::script
