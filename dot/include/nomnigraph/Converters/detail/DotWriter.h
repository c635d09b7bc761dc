// Writes Graphviz text. Every value that goes through it stays text, whatever it holds.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace nom::converters {

using DotAttributes = std::map<std::string, std::string>;

namespace detail {

/// As a quoted Dot string, and as the text of an HTML-like label.
std::string quoted(std::string_view text);
std::string escapedForHtml(std::string_view text);

class DotWriter {
 public:
  explicit DotWriter(std::string_view direction);

  /// `id` is made of letters, digits and '_', or is one of Dot's own `graph`, `node` and `edge`.
  /// `htmlLabel` is markup, and is written as it is.
  void node(std::string_view id, const DotAttributes& attributes, std::string_view htmlLabel = {});
  void edge(std::string_view tail, std::string_view head, const DotAttributes& attributes = {});
  void beginCluster(const DotAttributes& attributes);
  void endCluster();
  std::string finish();

 private:
  void line(std::string_view start, const DotAttributes& attributes, std::string_view htmlLabel);

  std::string text_;
  int clusters_ = 0;
  int depth_ = 1;
};

}  // namespace detail
}  // namespace nom::converters
