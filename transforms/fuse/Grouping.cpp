#include "Grouping.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "nomnigraph/Internal/Program.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::transforms {
namespace {

using namespace repr;

// These keep a program's values in the first-level cache, its totals in registers, and a CUDA
// kernel's arguments in 4 KB.
constexpr std::size_t kMostOperators = 96, kMostLoadsAndStores = 32, kMostReductions = 8;
/// Each group copies the views that it reads through.
constexpr std::uint8_t kMostViewsInTurn = 4;

/// Arithmetic on sizes is too small to gain, and its results are needed on the host.
bool computesShape(NodeRef op) {
  constexpr std::int64_t kLongestShape = 8;
  const auto isShapeLike = [](NodeRef value) {
    const Type& type = nn::getType(value);
    const std::optional<Shape> shape = type.staticShape();
    return !isFloating(type.dtype()) && shape &&
           (shape->empty() || (shape->size() == 1 && shape->front() <= kLongestShape));
  };
  return isShapeLike(nn::getOutput(op)) && std::ranges::all_of(nn::getInputs(op), isShapeLike);
}

std::size_t rowAxesOf(NodeRef op) {
  const std::size_t axes = kernels::reducedLastAxes(op);
  return axes > 0 && nn::get<NeuralNetOperator>(op)->getInt("keepdims") != 0 ? axes : 0;
}

/// The shape with one element for each row of a space. Of no rank if the space has too few axes.
Type perRow(const Type& space, std::size_t rowAxes) {
  if (!space.hasRank() || space.rank() < rowAxes) return {};
  Dims dims = space.dims();
  std::ranges::fill(std::span(dims).last(rowAxes), Dim(1));
  return {space.dtype(), std::move(dims)};
}

/// Names are taken at their word, since a run that finds them untrue does without the group.
bool looksAlike(const Type& a, const Type& b) {
  return a.hasSameShape(b) || a.byName().hasSameShape(b.byName());
}

bool mayBeSameShape(const Type& a, const Type& b) { return !a.withDType(b.dtype()).differsFrom(b); }

class Finder {
 public:
  Finder(const NNModule& module, bool join)
      : join_(join),
        groupOf_(module.dataFlow.topology().nodeIdBound(), kNoId),
        reducedAxes_(groupOf_.size()),
        viewDepth_(groupOf_.size()) {
    sweep(module.body());
  }

  Grouping result() && {
    Grouping grouping{.views = std::move(views_)};
    for (Draft& draft : drafts_) {
      std::ranges::reverse(draft.members);
      grouping.groups.push_back({std::move(draft.members), draft.rowAxes});
    }
    return grouping;
  }

 private:
  /// Its last operator comes first.
  struct Draft : Group {
    Type space;
    std::unordered_set<NodeRef> reads;
    std::size_t stores = 1, reductions = 0;
  };

  void sweep(const Block& block) {
    const std::vector<NodeRef> ops = block.operators();
    for (const NodeRef op : ops) noteReducedAxes(op);
    for (const NodeRef op : ops | std::views::reverse) {
      if (!nn::hasTrait(op, Trait::Isolated)) {
        for (const auto& inner : nn::get<NeuralNetOperator>(op)->getBlocks()) sweep(*inner);
      }
      if (join_ && kernels::isReadInPlace(op)) noteView(op);
      const std::size_t rowAxes = rowAxesOf(op);
      if (rowAxes == 0 && (!kernels::isFusible(op) || op->getInDegree() >= kMostLoadsAndStores ||
                           computesShape(op)))
        continue;
      if (nn::getOutput(op)->getOutDegree() == 0 || (join_ && joinFirstUser(op, block))) continue;
      drafts_.push_back({{.rowAxes = rowAxes},
                         nn::getType(rowAxes > 0 ? nn::getInput(op, 0) : nn::getOutput(op))});
      add(op, static_cast<std::uint32_t>(drafts_.size() - 1));
    }
  }

  /// Marks the reductions, and what only works on their results.
  void noteReducedAxes(NodeRef op) {
    std::size_t axes = rowAxesOf(op);
    if (nn::hasTrait(op, Trait::Pointwise)) {
      for (const NodeRef operand : nn::getInputs(op)) {
        const NodeRef producer = nn::getProducer(operand);
        if (producer && reducedAxes_[producer.id()] > 0 &&
            nn::getType(operand).hasSameShape(nn::getType(nn::getOutput(op))))
          axes = reducedAxes_[producer.id()];
      }
    }
    reducedAxes_[op.id()] = static_cast<std::uint8_t>(axes);
  }

  void noteView(NodeRef op) {
    std::uint8_t depth = 0;
    for (const NodeRef result : nn::getOutputs(op)) {
      for (const EdgeRef use : result->getOutEdges()) {
        const NodeId user = use->head().id();
        if (groupOf_[user] == kNoId && viewDepth_[user] == 0) return;
        depth = std::max(depth, viewDepth_[user]);
      }
    }
    if (depth == kMostViewsInTurn) return;
    viewDepth_[op.id()] = depth + 1;
    views_.insert(op);
  }

  void add(NodeRef op, std::uint32_t index) {
    Draft& draft = drafts_[index];
    groupOf_[op.id()] = index;
    draft.members.push_back(op);
    draft.reads.erase(nn::getOutput(op));
    const bool reduces = !nn::hasTrait(op, Trait::Pointwise);
    draft.reductions += reduces ? 1 : 0;
    for (const NodeRef operand : reduces ? std::vector{nn::getInput(op, 0)} : nn::getInputs(op)) {
      if (!kernels::isImmediate(operand)) draft.reads.insert(operand);
    }
  }

  bool joinFirstUser(NodeRef op, const Block& block) {
    std::uint64_t firstKey = UINT64_MAX;
    std::uint32_t first = kNoId;
    std::unordered_set<std::uint32_t> places;
    for (const EdgeRef use : nn::getOutput(op)->getOutEdges()) {
      const NodeRef user = nn::liftTo(use->head(), block);
      const std::uint32_t index = groupOf_[user.id()];
      const std::uint64_t key =
          nn::get<Instruction>(index == kNoId ? user : drafts_[index].members.front())
              ->getOrderKey();
      places.insert(index);
      if (key > firstKey) continue;
      firstKey = key;
      first = index;
    }
    if (first == kNoId) return false;

    Draft& draft = drafts_[first];
    const bool isStored = places.size() > 1;
    if (draft.members.size() == kMostOperators ||
        draft.reads.size() + draft.stores + op->getInDegree() > kMostLoadsAndStores)
      return false;
    if (!(nn::hasTrait(op, Trait::Pointwise) ? admitPointwise(draft, op, isStored)
                                             : admitReduction(draft, op, isStored)))
      return false;
    draft.stores += isStored ? 1 : 0;
    add(op, first);
    return true;
  }

  /// A result spans the group's whole space, or has one element for each of its rows. Any other
  /// value that is smaller would be computed many times over.
  bool admitPointwise(Draft& draft, NodeRef op, bool isStored) const {
    const Type& own = nn::getType(nn::getOutput(op));
    if (isStored ? looksAlike(own, draft.space) : mayBeSameShape(own, draft.space)) return true;
    const std::size_t rowAxes = draft.rowAxes > 0 ? draft.rowAxes : reducedAxes_[op.id()];
    if (rowAxes > 0 && looksAlike(own, perRow(draft.space, rowAxes))) {
      draft.rowAxes = rowAxes;
      return true;
    }
    return !isStored && kernels::isCheap(op) && looksAlike(own, perRow(draft.space, 1));
  }

  static bool admitReduction(Draft& draft, NodeRef op, bool isStored) {
    const std::size_t rowAxes = rowAxesOf(op);
    const Type &operand = nn::getType(nn::getInput(op, 0)), &own = nn::getType(nn::getOutput(op));
    if (draft.reductions == kMostReductions || (draft.rowAxes != 0 && draft.rowAxes != rowAxes))
      return false;
    if (draft.rowAxes == 0 && looksAlike(own, draft.space)) {
      draft.space = operand;  // all that is in the group so far is done once for each row
    } else if (!draft.space.hasRank() || !(isStored ? looksAlike(operand, draft.space)
                                                    : mayBeSameShape(operand, draft.space))) {
      return false;
    }
    draft.rowAxes = rowAxes;
    return true;
  }

  bool join_;
  std::vector<std::uint32_t> groupOf_;
  std::vector<std::uint8_t> reducedAxes_, viewDepth_;
  std::vector<Draft> drafts_;
  std::unordered_set<NodeRef> views_;
};

}  // namespace

Grouping findGroups(const NNModule& module, bool join) { return Finder(module, join).result(); }

}  // namespace nom::transforms
