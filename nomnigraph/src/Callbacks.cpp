#include "nomnigraph/Graph/detail/Callbacks.h"

#include <map>
#include <tuple>
#include <utility>

namespace nom::detail {

struct Callbacks::Table {
  using Key = std::tuple<NodeId, Event, CallbackId>;

  /// The first of a node's callbacks whose id is at least `least`, or the end.
  auto next(NodeId node, Event event, std::uint64_t least = 0) {
    const auto found = targets.lower_bound({node, event, CallbackId{least}});
    return found != targets.end() && found->first < Key{node, event, CallbackId{issued}}
               ? found
               : targets.end();
  }

  // Shared, because a callback may remove itself while it runs.
  std::map<Key, std::shared_ptr<Target>> targets;
  std::uint64_t issued = 0;
};

Callbacks::Callbacks() = default;
Callbacks::~Callbacks() = default;

CallbackId Callbacks::add(NodeId node, Event event, std::unique_ptr<Target> target) {
  if (!table_) table_ = std::make_unique<Table>();
  const CallbackId id{table_->issued++};
  table_->targets.emplace(Table::Key{node, event, id}, std::move(target));
  return id;
}

void Callbacks::remove(NodeId node, Event event, CallbackId id) {
  if (table_) table_->targets.erase({node, event, id});
}

void Callbacks::notify(NodeId node) {
  if (!table_) return;
  // Those that are registered meanwhile wait for the next time.
  const std::uint64_t end = table_->issued;
  for (std::uint64_t id = 0;; ++id) {
    const auto found = table_->next(node, Event::Notification, id);
    if (found == table_->targets.end()) return;
    id = static_cast<std::uint64_t>(std::get<CallbackId>(found->first));
    if (id >= end) return;
    const std::shared_ptr<Target> target = found->second;
    target->call();
  }
}

void Callbacks::destroy(NodeId node) {
  if (!table_) return;
  auto& targets = table_->targets;
  for (const Event event : {Event::Destruction, Event::Notification}) {
    for (auto at = table_->next(node, event); at != targets.end(); at = table_->next(node, event)) {
      const std::shared_ptr<Target> target = std::move(at->second);
      targets.erase(at);
      if (event == Event::Destruction) target->call();
    }
  }
}

void Callbacks::destroyAll() {
  while (table_ && !table_->targets.empty()) destroy(std::get<0>(table_->targets.begin()->first));
}

}  // namespace nom::detail
