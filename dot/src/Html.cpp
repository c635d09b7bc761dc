#include "Html.h"

#include "PageTexts.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::converters {

std::string html(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    switch (c) {
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '&': result += "&amp;"; break;
      case '"': result += "&quot;"; break;
      default: result += c;
    }
  }
  return result;
}

std::string startOfTracePage(std::string_view title) {
  return fmt::format("{}<title>{}</title>\n{}", kCommonHtml, html(title), kTraceHtml);
}

std::string startOfModelPage(std::string_view title) {
  return fmt::format("{}<title>{}</title>\n{}<script>\n{}</script>\n", kCommonHtml, html(title),
                     kModelHtml, kModelScripts);
}

}  // namespace nom::converters
