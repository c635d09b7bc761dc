// Tarjan's strongly connected components, with its stack on the heap.
#include <algorithm>

#include "nomnigraph/Graph/detail/ByIds.h"

namespace nom::algorithm::detail {

Components strongComponents(const Topology& topology) {
  struct Frame {
    NodeId node;
    EdgeId edge;
    std::uint32_t lowest;
  };
  // A node's rank is its place on the stack, from 1, for as long as it is there.
  constexpr std::uint32_t kNew = 0, kClosed = kNoId;
  std::vector<std::uint32_t> ranks(topology.nodeIdBound(), kNew);
  std::vector<NodeId> stack;
  std::vector<Frame> path;
  Components components;
  for (auto* list : {&components.nodes.ids, &components.nodes.starts, &components.edges.starts}) {
    list->reserve(topology.nodes().size() + 1);
  }

  const auto open = [&](NodeId node) {
    stack.push_back(node);
    ranks[node] = static_cast<std::uint32_t>(stack.size());
    path.push_back({node, topology.outEdges(node).front(), ranks[node]});
  };
  const auto close = [&](std::uint32_t rank) {
    const std::span members = std::span(stack).subspan(rank - 1);
    for (const NodeId node : members) {
      components.nodes.ids.push_back(node);
      // An edge to a node that is lower on the stack would have made that one a member too.
      for (const EdgeId edge : topology.outEdges(node)) {
        if (ranks[topology.head(edge)] != kClosed) components.edges.ids.push_back(edge);
      }
    }
    for (const NodeId node : members) ranks[node] = kClosed;
    stack.resize(rank - 1);
    components.nodes.endList();
    components.edges.endList();
  };

  for (const NodeId root : topology.nodes()) {
    if (ranks[root] == kNew) open(root);
    while (!path.empty()) {
      Frame& frame = path.back();
      if (frame.edge == kNoId) {
        const Frame done = frame;
        path.pop_back();
        if (done.lowest == ranks[done.node]) {
          close(done.lowest);
        } else {
          path.back().lowest = std::min(path.back().lowest, done.lowest);
        }
        continue;
      }
      const NodeId head = topology.head(frame.edge);
      frame.edge = topology.nextOut(frame.edge);
      if (ranks[head] == kNew) {
        open(head);
      } else {
        frame.lowest = std::min(frame.lowest, ranks[head]);
      }
    }
  }
  return components;
}

}  // namespace nom::algorithm::detail
