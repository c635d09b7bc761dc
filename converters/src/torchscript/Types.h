// Types in IR text, in both directions.
#pragma once

#include <string>

#include "Scanner.h"
#include "nomnigraph/Representations/Type.h"

namespace nom::torchscript {

struct TypeSyntax {
  std::string text;
  /// `int`, `float` and `bool` are tensors of rank 0, and `int[]` is one of rank 1.
  Type type;
  /// Whether only a script can have it: `int`, a tuple, a class, a tensor with strides.
  bool needsScript = false;
};

TypeSyntax readType(Scanner& in);
/// "Float(batch, 3, *)"; "Float" if the rank is unknown; "Float[]" for a sequence.
std::string spell(const Type& type);

}  // namespace nom::torchscript
