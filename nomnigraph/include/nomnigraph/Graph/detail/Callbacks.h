// The callbacks on a graph's nodes. They are kept aside, so a node without any pays nothing.
#pragma once

#include <cstdint>
#include <memory>

#include "nomnigraph/Graph/Topology.h"

namespace nom {

/// Names a registered callback. No graph gives the same one out twice.
enum class CallbackId : std::uint64_t {};

namespace detail {

class Callbacks {
 public:
  enum class Event : std::uint8_t { Destruction, Notification };
  struct Target {
    virtual ~Target() = default;
    virtual void call() = 0;
  };

  Callbacks();
  ~Callbacks();

  bool mayHaveAny() const { return table_ != nullptr; }
  CallbackId add(NodeId node, Event event, std::unique_ptr<Target> target);
  void remove(NodeId node, Event event, CallbackId id);
  /// Calls, in the order of their registration, those that earlier ones have not removed.
  void notify(NodeId node);
  /// Calls and forgets the destructor callbacks of one node or of all, and forgets the others.
  void destroy(NodeId node);
  void destroyAll();

 private:
  struct Table;
  std::unique_ptr<Table> table_;
};

}  // namespace detail
}  // namespace nom
