// Operators that older opsets only spell differently, with an attribute for what is now an operand.
// The reader converts them to today's form, and the writer converts them back.
#pragma once

#include <vector>

#include "nomnigraph/Representations/Builder.h"

namespace nom::onnx {

/// Returns false, and changes nothing, if the operands are not such that it can be done.
bool toCurrentSpelling(repr::Builder& builder, const repr::OpDef& def,
                       std::vector<repr::NodeRef>& operands, repr::Attributes& attributes);

struct Spelling {
  std::vector<repr::NodeRef> operands;
  repr::Attributes attributes;
};

Spelling spellAtOpset(repr::NodeRef op, int opset);

}  // namespace nom::onnx
