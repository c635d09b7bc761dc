// IR text as a tree, before any name is looked up. Places and views point into the text.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "Types.h"

namespace nom::torchscript {

/// A value where it is defined or used. `None`, which stands for one left out, has no name.
struct ValueSyntax {
  const char* place = nullptr;
  std::string name;
  TypeSyntax type;
};

struct AttributeSyntax {
  std::string name;
  std::string_view value;
};
using AttributesSyntax = std::vector<AttributeSyntax>;

struct OpSyntax;

struct BlockSyntax {
  const char* place = nullptr;
  std::vector<ValueSyntax> parameters;
  std::vector<OpSyntax> ops;
  std::vector<ValueSyntax> results;
};

struct OpSyntax {
  const char* place = nullptr;
  std::size_t line = 0;
  std::vector<ValueSyntax> results;
  /// Without the number of its subgraph.
  std::string kind;
  /// A kind in quotes is the whole name of an unknown operator.
  bool isQuoted = false;
  AttributesSyntax attributes;
  std::vector<ValueSyntax> operands;
  std::string scope;
  /// The scope and the comment, as they are printed.
  std::string tail;
  std::vector<BlockSyntax> blocks;
  /// The graph that follows as `with KIND_0 = graph(...)`.
  std::optional<BlockSyntax> subgraph;
};

struct FileSyntax {
  BlockSyntax graph;
  bool isScript = false;
  /// `with %name[...]`, and under the empty name `with model[...]`.
  std::map<std::string, AttributesSyntax> notes;
};

/// Whether the first word, after any comments, is `graph`.
bool looksLikeText(std::string_view bytes);
/// Takes what plainText gives. Throws a SyntaxError.
FileSyntax parse(std::string_view text);
/// "file:line:column".
std::string describePlace(const std::string& fileName, std::string_view text, const char* place);

/// Whether the operator is one of TorchScript's own.
inline bool isScriptKind(std::string_view kind) {
  return kind.starts_with("aten::") || kind.starts_with("prim::");
}

}  // namespace nom::torchscript
