#include "Reorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "nomnigraph/Graph/detail/Order.h"
#include "nomnigraph/Internal/Editor.h"

namespace nom::repr {
namespace {

using detail::Editor;

std::uint64_t keyOf(NodeRef node) { return nn::get<Instruction>(node)->getOrderKey(); }
bool isTentative(NodeRef node) { return Editor::isTentative(*nn::get<Instruction>(node)); }

template <typename Visit>
void forEachUser(NodeRef value, const Visit& visit) {
  const Topology& topology = value.topology();
  for (const EdgeId edge : topology.outEdges(value.id())) visit(value.sibling(topology.head(edge)));
}

/// Whether some user of `from` comes before `to` is made. Throws if one cannot see `to` at all.
bool comesTooLate(const Replacement& replacement) {
  const auto [from, to] = replacement;
  const Block* home = nn::getDefiningBlock(to);
  if (!home) return false;
  const NodeRef producer = nn::getProducer(to);
  if (const NodeRef old = nn::getProducer(from)) {
    const NodeRef place = nn::liftTo(old, *home);
    if (place && (!producer || keyOf(producer) < keyOf(place))) return false;
  }
  bool late = false;
  forEachUser(from, [&](NodeRef user) {
    if (isTentative(user)) return;
    const NodeRef place = nn::liftTo(user, *home);
    if (!place) {
      throw Refusal(Refusal::Cause::Scope,
                    fmt::format("{} cannot see {}, which is in another block", nn::describe(user),
                                nn::describe(replacement.to)));
    }
    late = late || (producer && keyOf(place) <= keyOf(producer));
  });
  return late;
}

/// The operators up to `last` that would depend on a late value, were the replacements made.
class Window {
 public:
  Window(std::span<const Replacement> replacements, NodeRef last)
      : replacements_(replacements), last_(last), block_(*nn::get<Instruction>(last)->getBlock()) {}

  void addFutureUsers(NodeRef value, std::vector<std::uint32_t>& found) {
    bool isReplaced = false;
    for (const Replacement& replacement : replacements_) {
      isReplaced = isReplaced || replacement.from == value;
      if (replacement.to != value) continue;
      forEachUser(replacement.from, [&](NodeRef user) {
        if (!isTentative(user)) add(user, found);
      });
    }
    forEachUser(value, [&](NodeRef user) {
      if (!isReplaced || isTentative(user)) add(user, found);
    });
  }

  const std::vector<NodeRef>& ops() const { return ops_; }

 private:
  void add(NodeRef user, std::vector<std::uint32_t>& found) {
    const NodeRef op = nn::liftTo(user, block_);
    if (!op || keyOf(op) > keyOf(last_)) return;
    const auto [entry, isNew] = indices_.try_emplace(op, static_cast<std::uint32_t>(ops_.size()));
    if (isNew) ops_.push_back(op);
    found.push_back(entry->second);
  }

  std::span<const Replacement> replacements_;
  NodeRef last_;
  const Block& block_;
  std::vector<NodeRef> ops_;
  std::unordered_map<NodeRef, std::uint32_t> indices_;
};

}  // namespace

Reordering planReordering(std::span<const Replacement> replacements) {
  std::vector<NodeRef> lateValues;
  NodeRef last;
  for (const Replacement& replacement : replacements) {
    if (!comesTooLate(replacement)) continue;
    lateValues.push_back(replacement.to);
    if (nn::getDefiningBlock(replacement.to) != nn::getDefiningBlock(lateValues.front())) {
      throw Refusal(Refusal::Cause::Scope, "operators would have to move in two blocks at once");
    }
    const NodeRef producer = nn::getProducer(replacement.to);
    if (!last || keyOf(producer) > keyOf(last)) last = producer;
  }
  if (!last) return {};

  Window window(replacements, last);
  std::vector<std::uint32_t> seeds;
  for (const NodeRef value : lateValues) window.addFutureUsers(value, seeds);
  // With users in the place of dependencies, the order comes out last operator first.
  const auto order = algorithm::detail::dependenciesFirst(
      window.ops().size(), [&](std::uint32_t index, std::vector<std::uint32_t>& users) {
        for (const NodeRef result : nn::getOutputs(window.ops()[index])) {
          window.addFutureUsers(result, users);
        }
      });
  if (!order.cycle.empty()) {
    throw Refusal(Refusal::Cause::Cycle,
                  fmt::format("it would make a cycle through {}",
                              nn::describe(window.ops()[order.cycle.front()])));
  }
  Reordering plan{.before = Editor::next(last)};
  for (const std::uint32_t index : order.vertices) plan.ops.push_back(window.ops()[index]);
  std::ranges::reverse(plan.ops);
  return plan;
}

}  // namespace nom::repr
