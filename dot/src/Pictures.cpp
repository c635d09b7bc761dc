#include "nomnigraph/Converters/Pictures.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "FlowPicture.h"
#include "Labels.h"
#include "Selection.h"
#include "nomnigraph/Converters/detail/DotWriter.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::converters {
namespace {

using namespace repr;

std::string idOf(NodeRef node) { return fmt::format("n{}", node.id()); }

class Painter {
 public:
  Painter(const NNModule& module, const PictureOptions& options)
      : showsValues_(options.view == PictureOptions::View::Dataflow),
        shown_(selectOperators(module, options)),
        drawn_(shown_.size()),
        isWhole_(options.around.empty()),
        marked_(options.marked.begin(), options.marked.end()) {
    dot_.node("graph", {{"fontname", "Helvetica"},
                        {"fontsize", "10"},
                        {"nodesep", "0.3"},
                        {"ranksep", "0.25"},
                        // Bounds on the layout's effort, which otherwise grows steeply.
                        {"nslimit", "2"},
                        {"nslimit1", "2"},
                        {"mclimit", "0.5"}});
    dot_.node("node", {{"fontname", "Helvetica"},
                       {"fontsize", "11"},
                       {"shape", "box"},
                       {"style", "filled,rounded"},
                       {"fillcolor", "white"},
                       {"color", "#555555"},
                       {"height", "0.3"},
                       {"margin", "0.12,0.05"}});
    dot_.node("edge", {{"fontname", "Helvetica"},
                       {"fontsize", "8"},
                       {"color", "#777777"},
                       {"fontcolor", "#555555"},
                       {"arrowsize", "0.6"}});
    paint(module.body());
  }

  std::string finish() {
    // Dot puts a node into the cluster where it is first named, so edges come after all nodes.
    for (const Edge& edge : edges_) dot_.edge(edge.tail, edge.head, edge.attributes);
    return dot_.finish();
  }

 private:
  struct Edge {
    std::string tail, head;
    DotAttributes attributes;
  };

  void paint(const Block& block) {
    for (const NodeRef parameter : block.parameters()) {
      if (isWhole_ || std::ranges::any_of(nn::getConsumers(parameter),
                                          [&](NodeRef op) { return shown_[op.id()]; })) {
        paintValue(idOf(parameter), parameter, "#fdf6c3");
        drawn_[parameter.id()] = true;
      }
    }
    for (const NodeRef op : block.operators()) {
      if (!shown_[op.id()]) continue;
      if (!showsValues_ && isWhole_ && nn::isOperator(op, operatorNamed("prim::FusionGroup"))) {
        paintGroup(op);
      } else {
        paintOperator(op);
      }
    }
    for (std::size_t index = 0; const NodeRef result : block.results()) {
      const std::string id = fmt::format("{}_{}", idOf(block.terminator()), index++);
      if (!isWhole_ && !drawn_[result.id()]) continue;
      if (block.owner()) {
        edges_.push_back({sourceOf(result), idOf(block.owner()), {{"style", "dashed"}}});
      } else {
        paintValue(id, result, "#fdf6c3");
        edges_.push_back({sourceOf(result), id});
      }
    }
  }

  /// A box around its operators, with the edges running straight through.
  void paintGroup(NodeRef op) {
    const Block& block = *nn::get<NeuralNetOperator>(op)->getBlocks().front();
    for (std::size_t index = 0; const NodeRef operand : nn::getInputs(op))
      standsFor_[block.parameters().at(index++)] = operand;
    for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op))
      standsFor_[result] = nn::getInput(block.terminator(), index++);
    dot_.beginCluster({{"label", "one kernel"},
                       {"labeljust", "l"},
                       {"style", "rounded,filled"},
                       {"color", "#cc79a7"},
                       {"fillcolor", "#fbf3f8"}});
    for (const NodeRef inner : block.operators()) paintOperator(inner);
    dot_.endCluster();
  }

  NodeRef resolved(NodeRef value) const {
    for (auto found = standsFor_.find(value); found != standsFor_.end();
         found = standsFor_.find(value))
      value = found->second;
    return value;
  }

  void paintOperator(NodeRef op) {
    const NeuralNetOperator& data = *nn::get<NeuralNetOperator>(op);
    for (const auto& block : data.getBlocks()) {
      dot_.beginCluster({{"label", block->name()},
                         {"labeljust", "l"},
                         {"style", "rounded,dashed"},
                         {"color", "#cc79a7"}});
      paint(*block);
      dot_.endCluster();
    }
    DotAttributes attributes{{"fillcolor", colourOf(data.getDef())},
                             {"tooltip", nn::describe(op).substr(0, 500)}};
    if (marked_.contains(op)) attributes.insert({{"color", "#d55e00"}, {"penwidth", "2.5"}});
    dot_.node(idOf(op), attributes, operatorLabel(op, !showsValues_));

    std::unordered_set<NodeRef> joined;
    for (const NodeRef operand : nn::getInputs(op)) {
      if (nn::isAbsent(operand) ||
          (!showsValues_ && (nn::getConstant(operand) || !joined.insert(operand).second)))
        continue;
      // A value's own box says its type.
      const bool isLabelled = !showsValues_ && nn::hasProducer(resolved(operand));
      edges_.push_back({sourceOf(operand), idOf(op),
                        isLabelled ? DotAttributes{{"label", " " + toString(nn::getType(operand))}}
                                   : DotAttributes()});
    }
    for (const NodeRef result : nn::getOutputs(op)) {
      if (!nn::isAbsent(result)) paintResult(op, result);
    }
  }

  void paintResult(NodeRef op, NodeRef result) {
    drawn_[result.id()] = true;
    if (showsValues_) {
      paintValue(idOf(result), result, "white");
      edges_.push_back({idOf(op), idOf(result)});
    }
    const auto hidden = std::ranges::count_if(nn::getConsumers(result),
                                              [&](NodeRef user) { return !shown_[user.id()]; });
    if (hidden > 0) {
      edges_.push_back(
          {ownBox(result), stub(fmt::format("{} more", hidden)), {{"style", "dotted"}}});
    } else if (isRepeated(result) && nn::hasConsumer(result)) {
      edges_.push_back({ownBox(result), stub(shortName(result)), {{"style", "dotted"}}});
    }
  }

  void paintValue(const std::string& id, NodeRef value, const char* colour) {
    dot_.node(
        id, {{"shape", "ellipse"}, {"style", "filled"}, {"fillcolor", colour}, {"margin", "0.02"}},
        valueLabel(value));
  }

  bool isRepeated(NodeRef value) const { return !showsValues_ && isShared(value); }
  std::string ownBox(NodeRef value) const {
    return idOf(showsValues_ || !nn::hasProducer(value) ? value : nn::getProducer(value));
  }

  /// The box that an edge for this value starts at.
  std::string sourceOf(NodeRef value) {
    value = resolved(value);
    if (nn::getConstant(value) && !drawn_[value.id()]) {
      paintValue(idOf(value), value, "#e8e8e8");
      drawn_[value.id()] = true;
    }
    return drawn_[value.id()] && !isRepeated(value) ? ownBox(value) : stub(shortName(value));
  }

  /// A name that stands for something drawn elsewhere, or not at all.
  std::string stub(const std::string& text) {
    std::string id = fmt::format("s{}", stubs_++);
    dot_.node(id,
              {{"label", text}, {"fontsize", "9"}, {"style", "dotted,rounded"}, {"height", "0.2"}});
    return id;
  }

  detail::DotWriter dot_{"TB"};
  bool showsValues_;
  std::vector<bool> shown_, drawn_;
  bool isWhole_;
  std::unordered_set<NodeRef> marked_;
  std::unordered_map<NodeRef, NodeRef> standsFor_;
  std::vector<Edge> edges_;
  std::size_t stubs_ = 0;
};

}  // namespace

std::string drawModel(const NNModule& module, const PictureOptions& options) {
  if (options.view == PictureOptions::View::ControlFlow) return drawControlFlow(module, options);
  return Painter(module, options).finish();
}

}  // namespace nom::converters
