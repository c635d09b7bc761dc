// What the definitions of the grad:: helpers share.
#pragma once

#include <functional>
#include <string_view>

#include "nomnigraph/Internal/Helpers.h"

namespace nom::autodiff {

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
  using General = std::function<Nodes(Builder&, const repr::BodyCall&)>;
  /// Takes a gradient and the forward result that it is about.
  using OfForward = NodeRef (*)(Builder&, NodeRef gradient, const Forward&);

  repr::OpDef& add(const char* name, std::vector<repr::OperandDef> operands, General body);
  void add(const char* name, const char* kind, OfForward body);

  std::vector<repr::OpDef> rows;
};

void addAdjointHelpers(HelperTable& table);
void addWindowHelpers(HelperTable& table);
void addSequenceHelpers(HelperTable& table);

}  // namespace nom::autodiff
