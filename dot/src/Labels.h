// What a picture says of one operator or value.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "Scene.h"

namespace nom::converters::scene {

/// At most `most` bytes of whole characters, and "..." where the rest was.
std::string clipped(std::string_view text, std::size_t most);
std::string clippedAtStart(std::string_view text, std::size_t most);

/// "layers.0 to layers.29  × 30".
std::string titleOfStack(const Frame& stack);
/// "1.2 ms, 14%".
std::string timeText(double seconds, double total);

/// The value's name, or what makes it.
std::string shortName(repr::NodeRef value);
/// Its type; for a shape, its sizes. Empty if nothing is known.
std::string typeText(repr::NodeRef value);
bool isSize(repr::NodeRef value);

/// A constant, an input with a default, or the result of TorchScript's `prim::Constant`.
bool isLiteral(repr::NodeRef value);
/// The elements of a constant, or the default of an input; or null.
const TensorData* dataOf(repr::NodeRef value);
/// The elements of a small literal, or the type of a large one.
std::string literalText(repr::NodeRef value);
/// Reads all of its bytes.
std::uint64_t literalHash(repr::NodeRef value);
bool isWeight(repr::NodeRef value);

std::string titleOf(repr::NodeRef op);
Family familyOf(repr::NodeRef op);
/// The attributes that do not have their default.
std::vector<Line> attributeLines(repr::NodeRef op);
/// "B", or "#2" where it has no name of its own.
std::string operandName(repr::NodeRef op, std::size_t index);
/// Its name, attributes, operands and results.
std::string detailOf(repr::NodeRef op);

/// The name of the scope that an operator was in, and the parts of that name.
struct ScopeName {
  enum class Source : bool { Name, Metadata };

  std::string path;
  Source source = Source::Name;
  std::vector<std::pair<std::size_t, std::size_t>> parts;

  std::string part(std::size_t index) const {
    return path.substr(parts[index].first, parts[index].second - parts[index].first);
  }
};
ScopeName scopeOf(repr::NodeRef op);

}  // namespace nom::converters::scene
