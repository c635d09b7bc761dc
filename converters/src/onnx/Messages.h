// Light views of NodeProto and GraphProto, and the order in which nodes can be read.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nomnigraph/Support/FunctionRef.h"

namespace nom::onnx {

using Views = std::vector<std::string_view>;

struct NodeMessage {
  /// Keeps the capacity of the lists, so that one object can serve a million nodes.
  void parse(std::string_view message);
  /// "Add", "acme::Swish".
  std::string qualifiedName() const;
  /// For messages, in the manner of nn::describe.
  std::string describe() const;

  std::string_view name, opType, domain, overload;
  Views inputs, outputs, attributes;
  /// All other fields, and the overload.
  std::string rest;
};

struct GraphMessage {
  /// A second message merges into the first, as in protobuf.
  void merge(std::string_view message);

  std::string_view name;
  Views nodes, initializers, inputs, outputs, valueInfos, sparseInitializers;
  /// All other fields, with the name and the sparse initializers.
  std::string rest;
};

std::string qualifiedName(std::string_view domain, std::string_view name);
std::string_view normalDomain(std::string_view domain);

/// Visits the graphs in a node's attributes.
void forEachSubgraph(const NodeMessage& node, FunctionRef<void(const GraphMessage&)> visit);
/// Appends the names that the graphs in a node's attributes take from outside. `depth` is that of
/// the node's own graph; throws if they nest too deep.
void appendCaptures(const NodeMessage& node, int depth, Views& names);

/// Reorders nodes so that each follows those that it reads from. Throws for a cycle.
void sortNodes(std::span<std::string_view> nodes, int depth);

}  // namespace nom::onnx
