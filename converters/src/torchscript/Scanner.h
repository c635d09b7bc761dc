// The words of IR text, and its strings in both directions.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "nomnigraph/Support/Error.h"

namespace nom::torchscript {

/// Where a part of the text starts.
inline const char* startOf(std::string_view part) { return part.data(); }

/// An error at a character of the text.
class SyntaxError : public Error {
 public:
  SyntaxError(const char* place, const std::string& message) : Error(message), place_(place) {}
  const char* place() const { return place_; }

 private:
  const char* place_;
};

/// Unless it says otherwise, each function first passes white space and comments.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  const char* place();
  bool atEnd();
  bool sees(std::string_view start);
  bool take(std::string_view start);
  void expect(std::string_view start);
  /// Takes `start` only if it comes at once.
  bool takeAdjacent(std::string_view start);

  /// A name or a number without a `+`; empty if none comes.
  std::string_view word();
  bool takeWord(std::string_view wanted);
  std::string quoted();
  /// A word, or a quoted string.
  std::string name(std::string_view what);

  /// All up to a character of `stops` that is outside brackets and strings, which is not taken.
  std::string_view balanced(std::string_view stops);
  /// Passes nothing first, and leaves out white space at the end.
  std::string_view restOfLine();
  /// What was taken since `start`.
  std::string_view since(const char* start) const { return {start, startOf(rest_)}; }

  [[noreturn]] void failExpecting(std::string_view what);

 private:
  std::string_view advance(std::size_t count);
  std::size_t quotedLength() const;

  std::string_view rest_;
};

/// Whether it reads back the same without quotes.
bool isWord(std::string_view text);
bool isDigits(std::string_view text);
/// With C's escapes, as PyTorch prints a string.
std::string quote(std::string_view text);
enum class Comments : bool { Drop, Keep };
/// Each run of white space outside strings as one space.
std::string tidy(std::string_view text, Comments comments = Comments::Drop);

}  // namespace nom::torchscript
