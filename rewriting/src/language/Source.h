// The text of a rules file, and errors that point into it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace nom::rules::detail {

class Source {
 public:
  /// Takes a file's bytes. A rule built in C++ has a name here, and no text.
  Source(std::string_view text, std::string name);

  std::string_view text() const { return text_; }
  /// "my.rules:3".
  std::string placeOf(std::size_t offset) const;
  /// Throws an Error with the file, line and column, the line itself and a caret.
  [[noreturn]] void failAt(std::size_t offset, std::string_view message) const;

 private:
  std::size_t lineNumber(std::size_t offset) const;

  std::string text_;
  std::string name_;
  /// The offset of each line break.
  std::vector<std::size_t> breaks_;
};

}  // namespace nom::rules::detail
