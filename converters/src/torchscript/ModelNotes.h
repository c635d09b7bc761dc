// What an ONNX model has beyond its graph, as the lines that follow the graph in IR text:
// `with model[opset=17, ...]` and `with %name[value=..., ...]`. Both directions are here, since
// stored text depends on their keys.
#pragma once

#include <string>

#include "Syntax.h"
#include "nomnigraph/Representations/Attributes.h"
#include "nomnigraph/Representations/Queries.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::torchscript {

repr::Attributes notesOfModel(const repr::NNModule& module);
/// The first result of an operator carries the operator's notes too.
repr::Attributes notesOfValue(repr::NodeRef value, bool withProducer);

/// For bytes that go into an ONNX file as they are. The error points at `literal`.
void requireProtobuf(std::string_view bytes, std::string_view literal);

/// The operator's blocks in the order of the text, which for a known operator is its definition's.
std::vector<const repr::Block*> blocksInTextOrder(repr::NodeRef op);

/// The notes of one file, taken as the module is built.
class NotesReader {
 public:
  /// Gives the module, which is empty, its opset and its functions.
  NotesReader(const FileSyntax& file, repr::NNModule& module, const repr::Registry& registry);

  /// The elements of a long constant, or an input's default; empty if there are none.
  TensorData data(const std::string& name) const;
  void describeValue(repr::NodeRef value);

  /// The model's function of that name, or else an unknown operator.
  const repr::OpDef& functionOrUnknown(const OpSyntax& op, const std::string& name);
  std::string blockName(const OpSyntax& op, const repr::OpDef& def, std::size_t index) const;
  void describeOperator(const OpSyntax& syntax, repr::NodeRef op) const;

  /// Throws if there is a note for a value that the graph lacks.
  void requireAllUsed() const;

 private:
  template <typename T>
  T get(const std::string& name, std::string_view key, T fallback = {}) const;
  void readFunctions(repr::NNModule& module, const repr::Registry& registry);

  const FileSyntax& file_;
  std::map<std::string, const char*> unused_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const repr::OpDef>> operators_;
};

}  // namespace nom::torchscript
