#include "nomnigraph/Converters/Pictures.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "Capture.h"
#include "Diff.h"
#include "FlowPicture.h"
#include "Folding.h"
#include "Labels.h"
#include "Page.h"
#include "Paint.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::converters {
namespace {

using namespace repr;
using namespace scene;
using View = PictureOptions::View;
using NodeSet = std::unordered_set<NodeRef>;

const std::string& ownName(NodeRef node) {
  static const std::string kNoName;
  if (nn::is<Tensor>(node)) return nn::getName(node);
  return nn::is<Return>(node) ? kNoName : nn::get<NeuralNetOperator>(node)->getLabel();
}

NodeRef nodeNamed(std::initializer_list<const NNModule*> modules, const std::string& name) {
  for (const NNModule* module : modules) {
    for (const NodeRef node : module->dataFlow.getMutableNodes()) {
      if (ownName(node) == name) return node;
    }
  }
  // Operators come first, and before all others those of the kind that was named.
  std::vector<std::string> names, values, ofKind;
  for (const NNModule* module : modules) {
    for (const NodeRef node : module->dataFlow.getMutableNodes()) {
      if (!ownName(node).empty()) (nn::is<Tensor>(node) ? values : names).push_back(ownName(node));
      if (!nn::is<NeuralNetOperator>(node) || nn::getName(node) != name) continue;
      const NodeRef named =
          ownName(node).empty() && nn::getOutput(node) ? nn::getOutput(node) : node;
      if (!ownName(named).empty()) ofKind.push_back(ownName(named));
    }
  }
  names.insert(names.end(), values.begin(), values.end());
  fail("the model has no node or value '{}'{}", name, suggestions(name, names, ofKind));
}

/// Adds an operator and, if it has no box of its own, those inside it.
void addWithContents(NodeRef op, NodeSet& nodes) {
  if (!nodes.insert(op).second || !nn::is<NeuralNetOperator>(op) || !isFrame(op)) return;
  for (const NodeRef inner : nn::get<NeuralNetOperator>(op)->getBlocks().front()->operators())
    addWithContents(inner, nodes);
}

/// Makes centres of the node's boxes, and returns how many steps to go from them. The operators at
/// a value are one step from it.
int markCentre(Scene& scene, NodeRef centre, int depth) {
  NodeSet nodes;
  addWithContents(centre, nodes);
  const bool isValue = nn::is<Tensor>(centre);
  if (isValue) {
    for (const NodeRef user : nn::getConsumers(centre)) addWithContents(user, nodes);
    if (nn::hasProducer(centre)) addWithContents(nn::getProducer(centre), nodes);
  }
  const NodeRef named = isValue && nn::hasProducer(centre) ? nn::getProducer(centre) : centre;
  for (Box& box : scene.boxes) {
    box.isCentre = nodes.contains(box.node);
    if (box.node == named) box.isOutlined = true;
  }
  if (std::ranges::none_of(scene.boxes, &Box::isCentre))
    fail("there is nothing to draw around {}, as no operator uses it", nn::describe(centre));
  return isValue ? std::max(depth - 1, 0) : depth;
}

Mark markFor(Highlight::Kind kind) {
  return kind == Highlight::Kind::Match      ? Mark::Match
         : kind == Highlight::Kind::NearMiss ? Mark::NearMiss
                                             : Mark::Obstacle;
}

Scene markedScene(const NNModule& module, const PictureOptions& options) {
  CaptureOptions how{.showsValues = options.view == View::Dataflow};
  how.opens = [&](NodeRef call) {
    const auto isNamed = [&](const std::string& name) {
      return name == nn::getName(call) || name == nn::getDef(call).shortName();
    };
    const bool hasPage = options.isPage && options.around.empty();
    return !how.showsValues && (hasPage || std::ranges::any_of(options.open, isNamed));
  };
  // The node whose box shows it. A literal is in the boxes of its users.
  const auto shownAs = [&](NodeRef node) {
    if (how.showsValues || !nn::is<Tensor>(node)) return node;
    if (isLiteral(node)) return nn::hasConsumer(node) ? nn::getConsumers(node).front() : node;
    return nn::hasProducer(node) ? nn::getProducer(node) : node;
  };
  std::unordered_map<NodeRef, std::string> notes;
  for (const auto& [kind, nodes, note] : options.highlights) {
    for (const NodeRef node : nodes) {
      if (!module.dataFlow.hasNode(node))
        fail("drawModel: a highlight has a node that is not in this module");
      const bool isLine = nn::is<Tensor>(node) && isLiteral(node);
      Mark& mark = how.marks[isLine ? node : shownAs(node)];
      mark = std::max(mark, markFor(kind));
    }
    if (!note.empty() && !nodes.empty()) notes.try_emplace(shownAs(nodes.front()), note);
  }
  NodeSet outlined;
  for (const NodeRef op : options.marked) {
    if (module.dataFlow.hasNode(op)) addWithContents(op, outlined);
  }
  std::unordered_map<NodeRef, std::size_t> regionOf;
  for (std::size_t i = 0; i < options.regions.size(); ++i) {
    NodeSet nodes;
    for (const NodeRef op : options.regions[i]) {
      if (!module.dataFlow.hasNode(op))
        fail("drawModel: a region has a node that is not in this module");
      addWithContents(op, nodes);
    }
    for (const NodeRef node : nodes) regionOf[node] = i + 1;
  }
  Scene scene = capture(module, how);
  scene.isMuted = !options.highlights.empty() || !options.regions.empty();
  std::unordered_map<NodeRef, double> times;
  for (const auto& [op, seconds] : options.times) times[op] += seconds;
  // Backwards, so that what is said of a function stands at the last operator in it.
  for (Box& box : scene.boxes | std::views::reverse) {
    const NodeRef node = box.call ? box.call : box.node;
    if (const auto found = regionOf.find(node); found != regionOf.end()) {
      box.region = found->second;
      box.lines.insert(box.lines.begin(), {fmt::format("region {}", box.region - 1)});
    }
    box.isOutlined = outlined.contains(node);
    if (auto note = notes.extract(node)) box.note = std::move(note.mapped());
    if (const auto time = times.extract(node)) box.cost.seconds = time.mapped();
  }
  return scene;
}

std::string finish(Scene& scene, const PictureOptions& options, bool isDiff) {
  scene.title = options.title;
  for (const Box& box : scene.boxes) {
    if (box.mark != Mark::None) scene.marked[static_cast<std::size_t>(box.mark)].add(box);
    scene.total.add(box);
  }
  if (options.isPage) return pageOf(scene, arrangeForPage(scene, options));
  collapse(scene, options, isDiff);
  return paint(scene, {.leftToRight = options.leftToRight});
}

}  // namespace

std::string drawModel(const NNModule& module, const PictureOptions& options) {
  if (options.view == View::ControlFlow && options.isPage)
    fail("drawModel: a page shows operators or data flow, but not basic blocks");
  if (options.view == View::ControlFlow && options.around.empty())
    return drawControlFlow(module, options, {});
  const NodeRef centre = options.around.empty() ? nullptr : nodeNamed({&module}, options.around);
  Scene scene = markedScene(module, options);
  if (centre) crop(scene, markCentre(scene, centre, options.depth));
  if (options.view != View::ControlFlow) return finish(scene, options, false);
  std::vector<NodeRef> near;
  for (const Box& box : scene.boxes) near.push_back(box.node);
  return drawControlFlow(module, options, near);
}

DiffPicture drawDiff(const NNModule& before, const NNModule& after, const PictureOptions& options) {
  if (options.view != View::Operators)
    fail("drawDiff: a diff is drawn only in the view of operators");
  Scene old = capture(before, {.hashesConstants = true});
  Scene current = capture(after, {.hashesConstants = true});
  int steps = 0;
  if (!options.around.empty()) {
    const NodeRef centre = nodeNamed({&after, &before}, options.around);
    steps = markCentre(after.dataFlow.hasNode(centre) ? current : old, centre, options.depth);
  }
  Scene scene = overlay(std::move(old), std::move(current));
  DiffPicture picture;
  for (const Box& box : scene.boxes) {
    // A block's parameters and constant results come and go with an operator, but change alone.
    const bool counts = box.kind == Box::Kind::Operator || box.isEnd();
    if (counts && box.mark == Mark::Removed) ++picture.removed;
    if (counts && box.mark == Mark::Added) ++picture.added;
    if (box.mark == Mark::Changed) ++picture.changed;
  }
  if (std::ranges::count(scene.boxes, Mark::None, &Box::mark) == std::ssize(scene.boxes))
    scene.remarks.emplace_back("Names aside, the two graphs are the same.");
  if (before.opset != after.opset)
    scene.remarks.push_back(
        fmt::format("The opset goes from {} to {}.", before.opset, after.opset));
  if (!options.around.empty()) crop(scene, steps);
  picture.dot = finish(scene, options, true);
  return picture;
}

}  // namespace nom::converters
