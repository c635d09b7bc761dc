// Topological order, reachability and the waves of binaryMatch.
#include <algorithm>
#include <array>

#include "nomnigraph/Graph/detail/ByIds.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::algorithm::detail {

void failNotOwn(const char* algorithm) {
  fail("{}: the node that was named is null, deleted, or in another graph", algorithm);
}

Order topologicalOrder(const Topology& topology) {
  const auto numbering = topology.nodeNumbering();
  // Most graphs are built in a good order.
  const auto goesForward = [&](EdgeId edge) { return topology.tail(edge) < topology.head(edge); };
  if (!numbering && std::ranges::all_of(topology.edges(), goesForward)) {
    return {.vertices = {topology.nodes().begin(), topology.nodes().end()}};
  }
  const auto idAt = [&](std::uint32_t at) { return numbering ? numbering->idAtPosition[at] : at; };
  Order order = dependenciesFirst(
      topology.nodes().size(), [&](std::uint32_t position, std::vector<std::uint32_t>& before) {
        for (const EdgeId edge : topology.inEdges(idAt(position))) {
          const NodeId tail = topology.tail(edge);
          before.push_back(numbering ? numbering->positionOfId[tail] : tail);
        }
      });
  if (!order.cycle.empty()) std::reverse(order.cycle.begin() + 1, order.cycle.end());
  for (std::uint32_t& entry : order.vertices) entry = idAt(entry);
  for (std::uint32_t& entry : order.cycle) entry = idAt(entry);
  return order;
}

std::vector<NodeId> reach(Directed graph, NodeId root, NodeId ignored, NodeId wanted) {
  if (root == ignored) return {};
  std::vector<bool> seen(graph.topology().nodeIdBound());
  if (ignored != kNoId) seen[ignored] = true;
  seen[root] = true;
  std::vector<NodeId> found{root};
  // The edge lists of one distance are walked side by side, so that their cache misses overlap.
  std::vector<EdgeId> cursors;
  for (std::size_t done = 0; done < found.size() && root != wanted;) {
    for (; done < found.size(); ++done) {
      if (graph.first(found[done]) != kNoId) cursors.push_back(graph.first(found[done]));
    }
    while (!cursors.empty()) {
      std::size_t kept = 0;
      for (const EdgeId edge : cursors) {
        if (graph.next(edge) != kNoId) cursors[kept++] = graph.next(edge);
        const NodeId next = graph.end(edge);
        if (seen[next]) continue;
        seen[next] = true;
        found.push_back(next);
        if (next == wanted) return found;
      }
      cursors.resize(kept);
    }
  }
  return found;
}

Lists passingWaves(const Topology& topology, FunctionRef<bool(NodeId)> passes) {
  std::vector<std::uint32_t> waitingFor(topology.nodeIdBound());
  std::vector<bool> verdicts(topology.nodeIdBound());
  std::array<std::vector<NodeId>, 2> ready;  // by verdict
  for (const NodeId node : topology.nodes()) {
    verdicts[node] = passes(node);
    waitingFor[node] = static_cast<std::uint32_t>(topology.inEdges(node).size());
    if (waitingFor[node] == 0) ready[verdicts[node]].push_back(node);
  }

  Lists waves;
  std::size_t peeled = 0;
  for (bool verdict = true; !ready[0].empty() || !ready[1].empty(); verdict = !verdict) {
    std::vector<NodeId>& wave = ready[verdict];
    // NOLINTNEXTLINE(modernize-loop-convert): it grows
    for (std::size_t done = 0; done < wave.size(); ++done) {
      for (const EdgeId edge : topology.outEdges(wave[done])) {
        const NodeId head = topology.head(edge);
        if (--waitingFor[head] == 0) ready[verdicts[head]].push_back(head);
      }
    }
    if (verdict && !wave.empty()) {
      waves.ids.insert(waves.ids.end(), wave.begin(), wave.end());
      waves.endList();
    }
    peeled += wave.size();
    wave.clear();
  }
  if (peeled < topology.nodes().size()) {
    fail("binaryMatch: the graph has a cycle through the node with id {}; topoSort names it all",
         topologicalOrder(topology).cycle.front());
  }
  return waves;
}

}  // namespace nom::algorithm::detail
