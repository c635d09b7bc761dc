// Text as editors, shells and the clipboard leave it, in the one form that our parsers read.
#pragma once

#include <string>
#include <string_view>

namespace nom {

bool hasUtf16Mark(std::string_view bytes);

/// UTF-8 with line feeds, from UTF-8, or UTF-16 with a byte-order mark, with any line ends. Outside
/// strings and `#` comments, each of Unicode's spaces becomes a plain one, and what has no width is
/// dropped. Throws, with `fileName`, for any other encoding.
std::string plainText(std::string_view bytes, std::string_view fileName);

/// Whether it can stand outside a string: it is printable, and plainText would leave it as it is.
bool isPlainWord(std::string_view word);

}  // namespace nom
