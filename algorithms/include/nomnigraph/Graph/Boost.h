// Makes every Graph<T>, and every class derived from one, a graph of Boost.Graph, with no copy.
//
// It models the bidirectional, adjacency, vertex-list and edge-list concepts; descriptors are
// NodeRef and EdgeRef. `vertex_index` and `edge_index` give positions in creation order, so they
// have no gaps even after deletions. An edit makes iterators and index maps out of date.
// The data of nodes and edges are bundled properties: `g[v]`, `get(&Road::weight, g)`.
// Algorithms that change their graph's structure are not served. Only this header needs Boost.
#pragma once

#include <boost/graph/graph_traits.hpp>
#include <boost/graph/properties.hpp>
#include <boost/iterator/iterator_facade.hpp>
#include <boost/property_map/property_map.hpp>
#include <cstddef>
#include <memory>
#include <utility>

#include "nomnigraph/Graph/Graph.h"

namespace nom {
namespace detail {

template <typename T, typename... U>
void takesGraph(const Graph<T, U...>*);
template <typename G>
concept AnyGraph = requires(G* graph) { detail::takesGraph(graph); };

/// Turns a list of ids into handles by `Read::at(graph, id)`.
template <typename G, typename Ref, typename Read, typename Ids>
class RefIterator : public boost::iterator_facade<RefIterator<G, Ref, Read, Ids>, Ref,
                                                  boost::forward_traversal_tag, Ref> {
 public:
  RefIterator() = default;
  static std::pair<RefIterator, RefIterator> over(const G& graph, const Ids& ids) {
    return {{graph, ids.begin()}, {graph, ids.end()}};
  }

 private:
  friend boost::iterator_core_access;
  RefIterator(const G& graph, typename Ids::iterator at) : graph_(&graph), at_(at) {}
  Ref dereference() const { return Read::at(*graph_, *at_); }
  void increment() { ++at_; }
  bool equal(const RefIterator& other) const { return at_ == other.at_; }

  const G* graph_ = nullptr;
  typename Ids::iterator at_;
};

struct ReadNode {
  static auto at(const auto& graph, NodeId id) { return graph.node(id); }
};
struct ReadEdge {
  static auto at(const auto& graph, EdgeId id) { return graph.edge(id); }
};
struct ReadHead {
  static auto at(const auto& graph, EdgeId id) { return graph.node(graph.topology().head(id)); }
};

template <typename Ref>
struct IndexMap {
  using key_type = Ref;
  using value_type = std::size_t;
  using reference = std::size_t;
  using category = boost::readable_property_map_tag;

  std::size_t operator[](Ref ref) const {
    return numbering ? numbering->positionOfId.at(ref.id()) : ref.id();
  }
  friend std::size_t get(const IndexMap& map, Ref ref) { return map[ref]; }

  std::shared_ptr<const Topology::Numbering> numbering;
};

/// Stands for all of a bundle, where a pointer to a member would pick a part.
struct WholeBundle {};
auto& partOf(auto& bundle, WholeBundle /*all*/) { return bundle; }
template <typename Member, typename Bundle>
auto& partOf(auto& bundle, Member Bundle::* member) {
  return bundle.*member;
}

/// G is const for a map that can only be read.
template <typename G, typename Ref, typename Part>
struct BundleMap {
  using key_type = Ref;
  using reference = decltype(partOf(std::declval<G&>()[Ref()], Part()));
  using value_type = std::remove_cvref_t<reference>;
  using category = std::conditional_t<std::is_const_v<G>, boost::readable_property_map_tag,
                                      boost::lvalue_property_map_tag>;

  reference operator[](Ref ref) const { return partOf((*graph)[ref], part); }
  friend reference get(const BundleMap& map, Ref ref) { return map[ref]; }
  friend void put(const BundleMap& map, Ref ref, value_type value) { map[ref] = std::move(value); }

  G* graph = nullptr;
  Part part{};
};

/// What a tag of Boost's, or a pointer to a member, picks in a G. A member of a type that both
/// nodes and edges hold is the nodes', as in Boost.
template <typename G, typename Tag>
struct Bundled {};
template <typename G>
struct Bundled<G, boost::vertex_bundle_t> {
  using Map = BundleMap<G, typename G::NodeRef, WholeBundle>;
};
template <typename G>
struct Bundled<G, boost::edge_bundle_t> {
  using Map = BundleMap<G, typename G::EdgeRef, WholeBundle>;
};
template <typename G, typename Member, typename Bundle>
struct Bundled<G, Member Bundle::*> {
  using Ref = std::conditional_t<std::is_base_of_v<Bundle, typename G::vertex_bundled>,
                                 typename G::NodeRef, typename G::EdgeRef>;
  using Map = BundleMap<G, Ref, Member Bundle::*>;
};
template <typename G, typename Tag>
concept HasBundled = AnyGraph<G> && requires { typename Bundled<G, Tag>::Map; };

NodeId ownId(const auto& graph, auto node) {
  if (&node.topology() != &graph.topology()) failForeign("node");
  return node.id();
}

}  // namespace detail
}  // namespace nom

template <nom::detail::AnyGraph G>
struct boost::graph_traits<G> {
 private:
  template <typename Ref, typename Read, typename Ids>
  using Iterator = nom::detail::RefIterator<std::remove_const_t<G>, Ref, Read, Ids>;
  using NodeIds = decltype(nom::Topology().nodes());
  using EdgeIds = decltype(nom::Topology().edges());
  using InIds = decltype(nom::Topology().inEdges(0));
  using OutIds = decltype(nom::Topology().outEdges(0));

 public:
  using vertex_descriptor = typename G::NodeRef;
  using edge_descriptor = typename G::EdgeRef;
  using vertex_iterator = Iterator<vertex_descriptor, nom::detail::ReadNode, NodeIds>;
  using edge_iterator = Iterator<edge_descriptor, nom::detail::ReadEdge, EdgeIds>;
  using in_edge_iterator = Iterator<edge_descriptor, nom::detail::ReadEdge, InIds>;
  using out_edge_iterator = Iterator<edge_descriptor, nom::detail::ReadEdge, OutIds>;
  using adjacency_iterator = Iterator<vertex_descriptor, nom::detail::ReadHead, OutIds>;

  using directed_category = bidirectional_tag;
  using edge_parallel_category = allow_parallel_edge_tag;
  struct traversal_category : virtual bidirectional_graph_tag,
                              virtual adjacency_graph_tag,
                              virtual vertex_list_graph_tag,
                              virtual edge_list_graph_tag {};
  using vertices_size_type = std::size_t;
  using edges_size_type = std::size_t;
  using degree_size_type = std::size_t;

  static vertex_descriptor null_vertex() { return nullptr; }
};

template <nom::detail::AnyGraph G>
struct boost::property_map<G, boost::vertex_index_t> {
  using type = nom::detail::IndexMap<typename G::NodeRef>;
  using const_type = type;
};

template <nom::detail::AnyGraph G>
struct boost::property_map<G, boost::edge_index_t> {
  using type = nom::detail::IndexMap<typename G::EdgeRef>;
  using const_type = type;
};

template <nom::detail::AnyGraph G, typename Tag>
  requires nom::detail::HasBundled<G, Tag>
struct boost::property_map<G, Tag> {
  using type = typename nom::detail::Bundled<G, Tag>::Map;
  using const_type = typename nom::detail::Bundled<const G, Tag>::Map;
};

namespace nom {

template <detail::AnyGraph G>
auto vertices(const G& graph) {
  return boost::graph_traits<G>::vertex_iterator::over(graph, graph.topology().nodes());
}
template <detail::AnyGraph G>
auto edges(const G& graph) {
  return boost::graph_traits<G>::edge_iterator::over(graph, graph.topology().edges());
}
template <detail::AnyGraph G>
auto in_edges(typename G::NodeRef node, const G& graph) {
  return boost::graph_traits<G>::in_edge_iterator::over(
      graph, graph.topology().inEdges(detail::ownId(graph, node)));
}
template <detail::AnyGraph G>
auto out_edges(typename G::NodeRef node, const G& graph) {
  return boost::graph_traits<G>::out_edge_iterator::over(
      graph, graph.topology().outEdges(detail::ownId(graph, node)));
}
template <detail::AnyGraph G>
auto adjacent_vertices(typename G::NodeRef node, const G& graph) {
  return boost::graph_traits<G>::adjacency_iterator::over(
      graph, graph.topology().outEdges(detail::ownId(graph, node)));
}

template <detail::AnyGraph G>
std::size_t num_vertices(const G& graph) {
  return graph.getNodesCount();
}
template <detail::AnyGraph G>
std::size_t num_edges(const G& graph) {
  return graph.getEdgesCount();
}
template <detail::AnyGraph G>
std::size_t in_degree(typename G::NodeRef node, const G& /*graph*/) {
  return node.getInDegree();
}
template <detail::AnyGraph G>
std::size_t out_degree(typename G::NodeRef node, const G& /*graph*/) {
  return node.getOutDegree();
}
template <detail::AnyGraph G>
std::size_t degree(typename G::NodeRef node, const G& /*graph*/) {
  return node.getInDegree() + node.getOutDegree();
}

template <detail::AnyGraph G>
typename G::NodeRef source(typename G::EdgeRef each, const G& /*graph*/) {
  return each.tail();
}
template <detail::AnyGraph G>
typename G::NodeRef target(typename G::EdgeRef each, const G& /*graph*/) {
  return each.head();
}
template <detail::AnyGraph G>
std::pair<typename G::EdgeRef, bool> edge(typename G::NodeRef tail, typename G::NodeRef head,
                                          const G& graph) {
  const auto found = graph.getEdgeIfExists(tail, head);
  return {found, bool(found)};
}
/// The node with this index, or null.
template <detail::AnyGraph G>
typename G::NodeRef vertex(std::size_t index, const G& graph) {
  if (index >= graph.getNodesCount()) return nullptr;
  const auto numbering = graph.topology().nodeNumbering();
  return graph.node(numbering ? numbering->idAtPosition[index] : static_cast<NodeId>(index));
}

template <detail::AnyGraph G>
detail::IndexMap<typename G::NodeRef> get(boost::vertex_index_t /*tag*/, const G& graph) {
  return {graph.topology().nodeNumbering()};
}
template <detail::AnyGraph G>
detail::IndexMap<typename G::EdgeRef> get(boost::edge_index_t /*tag*/, const G& graph) {
  return {graph.topology().edgeNumbering()};
}
template <detail::AnyGraph G>
std::size_t get(boost::vertex_index_t tag, const G& graph, typename G::NodeRef node) {
  return nom::get(tag, graph)[node];
}
template <detail::AnyGraph G>
std::size_t get(boost::edge_index_t tag, const G& graph, typename G::EdgeRef each) {
  return nom::get(tag, graph)[each];
}

template <typename Tag, detail::HasBundled<Tag> G>
auto get([[maybe_unused]] Tag tag, G& graph) {
  typename detail::Bundled<G, Tag>::Map map{&graph};
  if constexpr (std::is_member_pointer_v<Tag>) map.part = tag;
  return map;
}
template <typename Tag, detail::HasBundled<Tag> G>
auto& get(Tag tag, G& graph, typename detail::Bundled<G, Tag>::Map::key_type key) {
  return nom::get(tag, graph)[key];
}
template <typename Tag, detail::HasBundled<Tag> G>
void put(Tag tag, G& graph, typename detail::Bundled<G, Tag>::Map::key_type key,
         typename detail::Bundled<G, Tag>::Map::value_type value) {
  nom::get(tag, graph)[key] = std::move(value);
}

template <typename T, typename U>
std::size_t hash_value(const detail::Handle<T, U>& ref) {
  return ref.id();
}

}  // namespace nom

// So that `boost::vertices(graph)` works as well as the unqualified call.
namespace boost {
using nom::adjacent_vertices, nom::edge, nom::edges, nom::in_edges, nom::out_edges, nom::vertices;
using nom::degree, nom::in_degree, nom::num_edges, nom::num_vertices, nom::out_degree;
using nom::get, nom::put, nom::source, nom::target, nom::vertex;
}  // namespace boost
