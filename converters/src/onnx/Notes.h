// The values of a graph that other parts of its file speak of by name: training info and
// quantisation annotations. Those parts are written back as they came, so the values have to stay.
#pragma once

#include <set>
#include <string>
#include <string_view>

#include "nomnigraph/Representations/Operators.h"

namespace nom::onnx {

struct NamedInNotes {
  /// It may hold names that the main graph lacks.
  std::set<std::string> all;
  /// The initializers that training assigns to.
  std::set<std::string> trained;
};
/// From the fields of a model and of its main graph that the reader does not understand.
NamedInNotes namesInNotes(std::string_view modelFields, std::string_view graphFields);

/// The operator that uses those values, so that no pass loses them.
const repr::OpDef& namedOperator();

}  // namespace nom::onnx
