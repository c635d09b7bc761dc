// What the page of a model and that of a trace have in common.
#pragma once

#include <string>
#include <string_view>

namespace nom::converters {

/// Text for an element or a quoted attribute.
std::string html(std::string_view text);

/// All of a page but for what it shows, which follows.
std::string startOfTracePage(std::string_view title);
std::string startOfModelPage(std::string_view title);

}  // namespace nom::converters
