#include "nomnigraph/Converters/Dot.h"

#include "algorithms/Graphs.h"
#include "nomnigraph/Representations/ControlFlow.h"

namespace nom::test {
namespace {

using converters::convertToDotString;
using DotAttributes = std::map<std::string, std::string>;

DotAttributes labelled(Words::NodeRef node) { return {{"label", node->data()}}; }

TEST_CASE("a graph, a subgraph and clusters print with the same node names") {
  Words graph = wordsOf("a b c", "a b  b a  b c");
  const std::string start = "digraph G {\nrankdir=LR\n  0 [label=\"a\"];\n  1 [label=\"b\"];\n";
  const std::string whole = start + "  2 [label=\"c\"];\n  0 -> 1;\n  1 -> 0;\n  1 -> 2;\n";
  CHECK(convertToDotString(&graph, labelled) == whole + "}\n");

  auto components = algorithm::tarjans(&graph);
  CHECK(convertToDotString(&components[1], labelled) == start + "  0 -> 1;\n  1 -> 0;\n}\n");
  CHECK(convertToDotString(&graph, {&components[1]}, labelled) ==
        whole + "  subgraph cluster0 {\n    graph [style=\"dotted\"];\n    0;\n    1;\n  }\n}\n");
  CHECK(convertToDotString(&graph, components, labelled) ==
        convertToDotString(&graph, {&components[0], &components[1]}, labelled));
}

TEST_CASE("printers may be functions or generic lambdas, on any kind of graph") {
  struct Opaque {};
  Graph<Opaque> opaque;
  opaque.createNode(Opaque());
  const auto plain = [](auto /*ref*/) { return DotAttributes(); };
  CHECK(convertToDotString(&opaque, plain, plain) == "digraph G {\nrankdir=LR\n  0;\n}\n");

  repr::NNCFGraph flow;
  const auto entry = flow.createNamedFunction("main");
  flow.createEdge(entry, flow.createNode(), repr::kBranchTrue);
  const auto branch = [](repr::NNCFGraph::EdgeRef edge) {
    return DotAttributes{{"label", std::to_string(edge->data())}};
  };
  CHECK_HAS(convertToDotString(&flow, plain, branch), "0 -> 1 [label=\"1\"];");
}

TEST_CASE("whatever a printer returns stays text") {
  Words graph;
  graph.createNode("\"];\n\\N&lt;\xff");
  CHECK_HAS(convertToDotString(&graph, labelled), R"(label="\"];\n\\N&amp;lt;)"
                                                  "\xef\xbf\xbd\"];");
  CHECK_HAS(convertToDotString(&graph, [](auto) { return DotAttributes{{"a=b]", "c"}}; }),
            R"(["a=b]"="c"])");
}

}  // namespace
}  // namespace nom::test
