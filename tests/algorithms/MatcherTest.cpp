#include <map>

#include "Graphs.h"
#include "nomnigraph/Transformations/Match.h"
#include "nomnigraph/Transformations/SubgraphMatcher.h"
#include "support/Property.h"

namespace nom::test {
namespace {

using Pattern = matcher::MatchGraph<Words>;
using Predicate = matcher::MatchPredicate<Words>;

Predicate word(const std::string& text) {
  return Predicate([=](Words::NodeRef node) { return node->data() == text; }).setDebugString(text);
}

Pattern::NodeRef tree(Pattern& pattern, const std::vector<Predicate>& children,
                      Predicate own = {}) {
  const auto root = pattern.createNode(std::move(own));
  for (const Predicate& child : children) pattern.createEdge(root, pattern.createNode(child));
  return root;
}

TEST_CASE("children take edges in order, by counts and by stars that backtrack") {
  Words graph =
      wordsOf("root 2 3 4 5", "root 2  root 3  root 3  root 4  root 4  root 5  root 5  root 5");
  Pattern pattern;
  const auto why = [&](const std::vector<Predicate>& children) {
    const auto result = pattern.isSubgraphMatch(named(graph, "root"),
                                                tree(pattern, children, word("root")), false, true);
    return result.isMatch() ? "match" : result.getDebugMessage();
  };
  CHECK(why({word("2"), word("3").count(2), word("4").count(2), word("5").count(3)}) == "match");
  CHECK(why({word("2"), word("3").starCount(), word("4").count(2), word("5").starCount()}) ==
        "match");
  CHECK(why({Predicate().starCount(), word("4"), word("9").count(0), word("5").count(3)}) ==
        "match");
  CHECK(why({word("2"), word("3").count(2), word("4"), word("5").count(3)}) ==
        "pattern node '5' does not match node 3: its predicate says no");
  CHECK_HAS(why({word("2"), word("3").count(2), word("4").count(2), word("5").count(4)}),
            "too few edges");
  CHECK_HAS(why({word("2"), word("3").starCount()}), "an edge that the pattern does not take");
  CHECK_FAILS(word("2").count(-2), "-2 is no count");
}

TEST_CASE("a result lists every binding of a star, and none of a failed attempt") {
  const Words graph = wordsOf("root a b c x y", "root a  root b  root c  a x  b x  c y");
  Pattern pattern;
  const auto root = pattern.createNode(), star = pattern.createNode(Predicate().starCount()),
             shared = pattern.createNode(Predicate().excludeFromSubgraph()),
             rest = pattern.createNode(Predicate().nonTerminal());
  pattern.createEdge(root, star);
  pattern.createEdge(star, shared);
  pattern.createEdge(root, rest);

  const auto result = pattern.isSubgraphMatch(named(graph, "root"), root, false);
  CHECK(spelled(result.getMatchedNodes(star)) == "a b");
  CHECK(result.getMatchNodeMap()->at(shared)->data() == "x");
  CHECK(spelled(result.getMatchedSubgraph()->getNodes()) == "root a b c");
  CHECK(result.getMatchedSubgraph()->getEdges().size() == 3);
  CHECK_FAILS(pattern.isSubgraphMatch(named(graph, "x"), root, false).getMatchedSubgraph(),
              "no match");
  CHECK_FAILS(Pattern().isSubgraphMatch(named(graph, "x"), root), "in another graph");
}

TEST_CASE("stars that can match in very many ways still fail promptly") {
  Words graph = wordsOf("root", "");
  auto end = graph.createNode("chain");
  const auto start = end;
  for (int count = 0; count < 200; ++count) {
    const auto child = graph.createNode("child");
    graph.createEdge(graph.node(0), child);
    graph.createEdge(child, graph.createNode("leaf"));
    const auto next = graph.createNode(count < 199 ? "chain" : "odd");
    graph.createEdge(std::exchange(end, next), next);
  }
  Pattern pattern;
  const auto root = pattern.createNode();
  for (int count = 0; count < 6; ++count) {
    pattern.createEdge(root, tree(pattern, {Predicate().starCount(), Predicate().starCount()},
                                  Predicate().starCount()));
  }
  CHECK(pattern.isSubgraphMatch(graph.node(0), root, false).isMatch());
  pattern.createEdge(root, pattern.createNode(word("missing")));
  CHECK_FALSE(pattern.isSubgraphMatch(graph.node(0), root, false).isMatch());

  const auto a = pattern.createNode(word("chain").starCount()), b = pattern.createNode(a->data());
  for (const auto tail : {a, b}) {
    for (const auto head : {a, b}) pattern.createEdge(tail, head);
  }
  CHECK_FALSE(pattern.isSubgraphMatch(start, a, false).isMatch());
}

TEST_CASE("the classic random graph has 1,072 diamonds") {
  Graph<int> graph;
  for (int count = 0; count < 50'000; ++count) graph.createNode();
  constexpr std::array<std::pair<int, int>, 5> kDiamond{{{0, 1}, {0, 2}, {1, 3}, {2, 3}, {3, 4}}};
  std::uint32_t seed = 517;
  for (int count = 0; count < 5000; ++count) {
    std::array<NodeId, 5> ids{};
    for (NodeId& id : ids) id = (seed = 1103515245 * seed + 12345) % 50'000;
    for (const auto& [tail, head] : kDiamond)
      graph.createEdge(graph.node(ids[tail]), graph.node(ids[head]));
  }
  matcher::MatchGraph<Graph<int>> pattern;
  for (int count = 0; count < 5; ++count) pattern.createNode();
  pattern.node(4)->mutableData()->nonTerminal();
  for (const auto& [tail, head] : kDiamond)
    pattern.createEdge(pattern.node(tail), pattern.node(head));

  int matches = 0;
  pattern.replaceSubgraph(graph, pattern.node(0), [&](auto&&...) { return ++matches; }, false);
  CHECK(matches == 1072);
}

TEST_CASE("replaceSubgraph skips deleted and new nodes, and stops when told") {
  Words graph = wordsOf("a b c d e", "");
  Pattern pattern;
  std::string seen;
  pattern.replaceSubgraph(graph, pattern.createNode(),
                          [&](Words& own, Words::NodeRef root, const auto&) {
                            seen += root->data();
                            own.deleteNode(named(own, "b"));
                            own.createNode("new");
                            return root->data() != "d";
                          });
  CHECK(seen == "acd");
}

/// The matcher's meaning, by listing every way to match, greediest first. The pattern is acyclic.
struct BruteForce {
  using Shape = matcher::MatchGraph<Graph<int>>;
  using Way = std::vector<std::pair<Shape::NodeRef, Graph<int>::NodeRef>>;

  static std::vector<Way> ways(Shape::NodeRef pattern, Graph<int>::NodeRef node, Way way) {
    const auto bound = std::ranges::find(way, pattern, &Way::value_type::first);
    if (pattern->data().getCount() == 1 && bound != way.end()) {
      return bound->second == node ? std::vector<Way>{way} : std::vector<Way>();
    }
    if (!pattern->data().getCriteria()(node)) return {};
    way.emplace_back(pattern, node);
    if (pattern->data().isNonTerminal()) return {way};
    return split(pattern->getInEdges(), node->getInEdges(), 0, way);
  }

  static std::vector<Way> split(std::span<const Shape::EdgeRef> children,
                                std::span<const Graph<int>::EdgeRef> edges, int taken,
                                const Way& way) {
    if (children.empty()) return edges.empty() ? std::vector<Way>{way} : std::vector<Way>();
    const int count = children[0]->tail()->data().getCount();
    std::vector<Way> all;
    const auto add = [&](const std::vector<Way>& more) {
      all.insert(all.end(), more.begin(), more.end());
    };
    if (taken != count && !edges.empty()) {
      for (const Way& next : ways(children[0]->tail(), edges[0]->tail(), way))
        add(split(children, edges.subspan(1), taken + 1, next));
    }
    if (taken == count || count < 0) add(split(children.subspan(1), edges, 0, way));
    return all;
  }
};

TEST_CASE("the matcher agrees with brute force") {
  int matches = 0;
  checkProperty(400, [&] {
    const Graph<int> graph = randomGraph(5);
    BruteForce::Shape pattern;
    for (int id = 0, size = draw(2, 6); id < size; ++id) {
      const int refused = draw(0, 12), count = std::array{1, 1, -1, -1, -1, 2, 0}[draw(0, 7)];
      const auto node =
          pattern.createNode([=](Graph<int>::NodeRef each) { return each->data() != refused; });
      node->mutableData()->count(count);
      if (id > 0 && draw(0, 2) == 0) node->mutableData()->nonTerminal();
      for (int left = id == 0 ? 0 : draw(1, 3); left > 0; --left)
        pattern.createEdge(node, pattern.node(draw(0, id)));
    }
    for (const auto root : graph.getMutableNodes()) {
      if (root->getInDegree() > 4) return;
    }
    for (const auto root : graph.getMutableNodes()) {
      const auto ways = BruteForce::ways(pattern.node(0), root, {});
      const auto result = pattern.isSubgraphMatch(root, pattern.node(0));
      RC_ASSERT(result.isMatch() == !ways.empty());
      if (ways.empty()) continue;
      matches += ways[0].size() > 2;
      const decltype(result)::MatchNodeMap first(ways[0].begin(), ways[0].end());
      RC_ASSERT(bool(*result.getMatchNodeMap() == first));
    }
  });
  CHECK(matches > 30);
}

TEST_CASE("Match finds the paths that equal a pattern") {
  const Words graph = classicGraph("1 5  5 1");
  const auto paths = [&](const Words& pattern) {
    Names found;
    for (const auto& path : Match<Words>(pattern).match(graph))
      found.push_back(spelled(path.getNodes()));
    return found;
  };
  CHECK(paths(wordsOf("2 1", "1 2")) == Names{"1 2"});
  CHECK(paths(wordsOf("2 1", "2 1")).empty());
  CHECK(paths(Words()).empty());
  CHECK_FAILS(paths(wordsOf("1 5", "1 5  5 1")), "has a cycle");
}

TEST_CASE("Match agrees with trying all pairs of edges") {
  struct SameParity {
    static bool equal(Graph<int>::NodeRef a, Graph<int>::NodeRef b) {
      return a->data() == b->data() % 2;
    }
  };
  checkProperty(100, [] {
    const Graph<int> graph = randomGraph(8);
    Graph<int> pattern;
    const auto a = pattern.createNode(draw(0, 2)), b = pattern.createNode(draw(0, 2)),
               c = pattern.createNode(draw(0, 2));
    pattern.createEdge(a, b);
    pattern.createEdge(b, c);
    const auto paths = Match<Graph<int>, SameParity>(pattern).match(graph);
    std::size_t count = 0;
    for (const auto x : graph.getMutableNodes()) {
      for (const auto first : x->getOutEdges()) {
        for (const auto second : first->head()->getOutEdges()) {
          const auto y = first->head(), z = second->head();
          if (x == y || y == z || x == z || !SameParity::equal(a, x) || !SameParity::equal(b, y) ||
              !SameParity::equal(c, z))
            continue;
          RC_ASSERT(paths.at(count).hasEdge(first));
          RC_ASSERT(paths.at(count++).hasEdge(second));
        }
      }
    }
    RC_ASSERT(paths.size() == count);
  });
}

}  // namespace
}  // namespace nom::test
