#include "nomnigraph/Transformations/detail/Patterns.h"
#include "nomnigraph/Transformations/detail/Search.h"

namespace nom::matcher::detail {
namespace {

/// A goal is an edge: lengthen the path by it, or by one of those after it.
struct Paths {
  std::size_t mark() const { return edges.size(); }
  void undo(std::size_t mark) {
    for (; edges.size() > mark; edges.pop_back()) isOnPath[graph.head(edges.back())] = false;
  }
  /// Refusing each path makes the search go on to the next.
  bool accept() const {
    report(start, edges);
    return false;
  }

  Attempt attempt(EdgeId edge, std::uint32_t choice, Search<EdgeId>& search) {
    if (edge == kNoId) return {};
    if (choice > 0) {
      search.push(graph.nextOut(edge));
      return {true};
    }
    const NodeId head = graph.head(edge);
    if (isOnPath[head] || !accepts(edges.size() + 1, head)) return {false, true};
    edges.push_back(edge);
    standOn(head, search);
    return {true, true};
  }

  void standOn(NodeId node, Search<EdgeId>& search) {
    isOnPath[node] = true;
    if (edges.size() + 1 < length) search.push(graph.outEdges(node).front());
  }

  const Topology& graph;
  std::size_t length;
  FunctionRef<bool(std::size_t, NodeId)> accepts;
  FunctionRef<void(NodeId, std::span<const EdgeId>)> report;
  std::vector<bool> isOnPath = std::vector<bool>(graph.nodeIdBound());
  NodeId start = kNoId;
  std::vector<EdgeId> edges;
};

}  // namespace

void findPaths(const Topology& graph, std::size_t length,
               FunctionRef<bool(std::size_t, NodeId)> accepts,
               FunctionRef<void(NodeId, std::span<const EdgeId>)> report) {
  if (length == 0) return;
  Paths paths{graph, length, accepts, report};
  Search<EdgeId> search;
  for (const NodeId start : graph.nodes()) {
    if (!accepts(0, start)) continue;
    paths.start = start;
    paths.standOn(start, search);
    search.solve(paths);
    paths.isOnPath[start] = false;
  }
}

}  // namespace nom::matcher::detail
