#include "nomnigraph/Converters/detail/DotWriter.h"
#include "Html.h"

#include <algorithm>
#include <utility>

#include "nomnigraph/Internal/Text.h"

namespace nom::converters::detail {
namespace {

bool isPlainName(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
  });
}

bool needsNoEscape(std::string_view text) {
  return std::ranges::all_of(text, [](char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '&' && c != '<' && c != '>';
  });
}

/// Graphviz expands the backslashes of a tooltip twice.
std::string asTooltip(std::string text) {
  if (text.find('\\') == std::string::npos) return text;
  std::string doubled;
  for (const char c : text) doubled.append(c == '\\' ? 2 : 1, c);
  return doubled;
}

}  // namespace

std::string quoted(std::string_view text) {
  // Graphviz refuses a longer string, but joins two.
  constexpr std::size_t kLongestPiece = 8000;
  std::string result = "\"";
  if (text.size() < kLongestPiece && needsNoEscape(text)) return result.append(text) + '"';
  std::size_t pieceStart = 0;
  for (const char c : printable(text)) {
    if (result.size() - pieceStart > kLongestPiece) {
      result += "\" + \"";
      pieceStart = result.size();
    }
    // Graphviz expands entities and backslashes in plain labels too.
    switch (c) {
      case '"': result += "\\\""; break;
      case '\\': result += "\\\\"; break;
      case '\n': result += "\\n"; break;
      case '&': result += "&amp;"; break;
      default: result += c;
    }
  }
  return result + '"';
}

std::string escapedForHtml(std::string_view text) {
  if (needsNoEscape(text)) return std::string(text);
  std::string result;
  for (const char c : html(text)) {
    switch (c) {
      case '\\': result += "\\\\"; break;
      case '\n': result += ' '; break;
      default: result += c;
    }
  }
  return result;
}

DotWriter::DotWriter(std::string_view direction)
    : text_(fmt::format("digraph G {{\nrankdir={}\n", direction)) {}

void DotWriter::node(std::string_view id, const DotAttributes& attributes,
                     std::string_view htmlLabel) {
  line(id, attributes, htmlLabel);
}

void DotWriter::edge(std::string_view tail, std::string_view head,
                     const DotAttributes& attributes) {
  line(fmt::format("{} -> {}", tail, head), attributes, {});
}

void DotWriter::beginCluster(const DotAttributes& attributes) {
  text_.append(2 * static_cast<std::size_t>(depth_++), ' ');
  text_ += fmt::format("subgraph cluster{} {{\n", clusters_++);
  line("graph", attributes, {});
}

void DotWriter::endCluster() {
  text_.append(2 * static_cast<std::size_t>(--depth_), ' ').append("}\n");
}

std::string DotWriter::finish() { return std::move(text_ += "}\n"); }

void DotWriter::line(std::string_view start, const DotAttributes& attributes,
                     std::string_view htmlLabel) {
  text_.append(2 * static_cast<std::size_t>(depth_), ' ').append(start);
  const char* separator = " [";
  if (!htmlLabel.empty())
    text_ += fmt::format("{}label=<{}>", std::exchange(separator, ", "), htmlLabel);
  for (const auto& [name, value] : attributes) {
    text_.append(std::exchange(separator, ", "))
        .append(isPlainName(name) ? name : detail::quoted(name))
        .append("=")
        .append(detail::quoted(name.ends_with("tooltip") ? asTooltip(value) : value));
  }
  text_ += attributes.empty() && htmlLabel.empty() ? ";\n" : "];\n";
}

}  // namespace nom::converters::detail
