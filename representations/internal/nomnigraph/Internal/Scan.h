// What the attributes of a Scan say of its operands and results.
#pragma once

#include <vector>

#include "nomnigraph/Representations/Module.h"

namespace nom::repr {

struct ScanLayout {
  /// An operand that is taken apart, or a result that is put together.
  struct Walk {
    /// It may count from the end.
    std::int64_t axis = 0;
    bool isReversed = false;
  };

  /// Throws unless the attributes and the block fit so many operands.
  ScanLayout(const NeuralNetOperator& op, std::size_t operandCount);

  /// In opset 8 each operand and result has a batch as its first axis, which the walks do not
  /// count, and the first operand holds the length of each of its items.
  bool isBatched = false;
  /// The states come first: among the operands, the results, and those of the block.
  std::size_t states = 0;
  std::vector<Walk> inputs, outputs;
};

}  // namespace nom::repr
