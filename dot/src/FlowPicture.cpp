#include "FlowPicture.h"

#include <algorithm>

#include "Labels.h"
#include "Look.h"
#include "nomnigraph/Converters/detail/DotWriter.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/ControlFlow.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::converters {
namespace {

using namespace repr;

/// A long block shows this many operators at each end.
constexpr std::size_t kEndLength = 12;
/// Graphviz lays out no label of unbounded height.
constexpr std::size_t kMostLines = 200;

std::string namesOf(const std::vector<NodeRef>& values) {
  constexpr std::size_t kMost = 6;
  const std::string names =
      join(std::span(values).first(std::min(kMost, values.size())), ", ", [](NodeRef value) {
        if (nn::isAbsent(value)) return std::string("_");
        return nn::getName(value).empty() ? fmt::format("%{}", value.id())
                                          : scene::clipped(nn::getName(value), 40);
      });
  return values.size() > kMost ? names + ", ..." : names;
}

std::string line(const std::string& text, const char* style = nullptr) {
  const std::string escaped = detail::escapedForHtml(text);
  return (style ? fmt::format("<{0}>{1}</{0}>", style, escaped) : escaped) +
         R"(<br align="left"/>)";
}

std::string statement(NodeRef op) {
  const std::string call =
      fmt::format("{}({})", nn::getName(op).substr(0, 200), namesOf(nn::getInputs(op)));
  return op->getOutDegree() == 0 ? call : namesOf(nn::getOutputs(op)) + " = " + call;
}

class Lister {
 public:
  Lister(const PictureOptions& options, const std::vector<NodeRef>& near)
      : shown_(near), marked_(options.marked), isWhole_(options.around.empty()) {}

  std::string list(const std::vector<NodeRef>& ops) const {
    std::string text;
    std::size_t hidden = 0, lines = 0;
    const auto endGap = [&] {
      if (hidden > 0) text += line("... " + plural(std::exchange(hidden, 0), "operator"), "i");
    };
    for (std::size_t index = 0; index < ops.size(); ++index) {
      const bool isMarked = marked_.contains(ops[index]);
      const bool isWanted = isWhole_
                                ? isMarked || index < kEndLength || index + kEndLength >= ops.size()
                                : shown_.contains(ops[index]);
      // The last one may be the branch.
      if (index + 1 < ops.size() && (!isWanted || lines >= kMostLines)) {
        ++hidden;
        continue;
      }
      endGap();
      text += line(statement(ops[index]), isMarked ? "b" : nullptr);
      ++lines;
    }
    return text;
  }

 private:
  RefSet<NodeRef> shown_, marked_;
  bool isWhole_;
};

}  // namespace

std::string drawControlFlow(const NNModule& module, const PictureOptions& options,
                            const std::vector<NodeRef>& near) {
  const Lister lister(options, near);
  const NNCFGraph flow = deriveControlFlow(module);
  const auto idOf = [](NNCFGraph::NodeRef block) { return fmt::format("b{}", block.id()); };

  detail::DotWriter dot(options.leftToRight ? "LR" : "TB");
  dot.node("graph", {{"fontname", scene::kFont}, {"labelloc", "t"}, {"label", options.title}});
  dot.node("node", {{"fontname", scene::kFont},
                    {"fontsize", "10"},
                    {"shape", "box"},
                    {"style", "filled"},
                    {"color", "#555555"},
                    {"height", "0.3"}});
  dot.node("edge", {{"fontname", scene::kFont}, {"fontsize", "10"}, {"color", "#777777"}});
  for (const auto block : flow.getMutableNodes()) {
    const bool isEntry = block->getInDegree() == 0, isExit = block->getOutDegree() == 0;
    std::string label =
        line(idOf(block) + (isEntry ? "(" + namesOf(module.inputs()) + "):" : ":"), "b");
    label += lister.list(block->data().getInstructions());
    if (isExit) label += line("return " + namesOf(module.outputs()));
    dot.node(idOf(block), {{"fillcolor", isEntry || isExit ? "#fdf6c3" : "white"}}, label);
  }
  for (const auto edge : flow.getMutableEdges()) {
    DotAttributes attributes;
    if (edge->data() != kBranchAlways)
      attributes["label"] = edge->data() == kBranchTrue ? " T" : " F";
    dot.edge(idOf(edge->tail()), idOf(edge->head()), attributes);
  }
  return dot.finish();
}

}  // namespace nom::converters
