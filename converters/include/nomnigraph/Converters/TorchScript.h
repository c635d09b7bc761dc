// IR text in memory: TorchScript as PyTorch prints it, and any other module in the same syntax.
// For files, see Files.h.
//
// Text with `aten::` or `prim::` operators gives a script: a module that holds them as they were
// written and prints back the same, until `transforms::lowerScript` makes an ordinary module of it.
// Text with `onnx::` operators gives an ordinary module at once.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Representations/Builder.h"
#include "nomnigraph/Representations/Registry.h"

namespace nom::converters {

/// An error starts with `fileName`, the line and the column.
repr::NNModule parseIrText(std::string_view text, const std::string& fileName = "<text>",
                           const repr::Registry& registry = {});
/// The text holds the whole module, weights too.
std::string printIrText(const repr::NNModule& module);

/// Builds a script. Types are spelled as in the text. Values are numbered as they are made, and
/// one that is given no name goes by its number.
class ScriptBuilder {
 public:
  /// The module must be empty, or a script.
  explicit ScriptBuilder(repr::NNModule& module);

  /// Adds a parameter or a result to this builder's block.
  repr::NodeRef input(std::string_view type, std::string name = "");
  void output(repr::NodeRef value) { builder_.output(value); }

  /// Adds an operator with one result, and returns that.
  repr::NodeRef op(std::string_view type, std::string_view kind,
                   const std::vector<repr::NodeRef>& operands, repr::Attributes attributes = {});

  /// Adds an operator and returns it, to be given results and blocks.
  repr::NodeRef begin(std::string_view kind, const std::vector<repr::NodeRef>& operands,
                      repr::Attributes attributes = {});
  repr::NodeRef addResult(repr::NodeRef op, std::string_view type, std::string name = "");
  ScriptBuilder addBlock(repr::NodeRef op);
  /// Erases the block with all that is in it. Builders of that block must not be used again.
  void eraseBlock(repr::NodeRef op, std::size_t index);

 private:
  std::string nameOr(std::string name);

  repr::Builder builder_;
  std::shared_ptr<std::size_t> valueCount_;
};

/// A copy in which the values that go by a number are numbered anew, in the order of the text.
repr::NNModule renumberedCopy(const repr::NNModule& module);

}  // namespace nom::converters
