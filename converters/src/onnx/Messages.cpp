#include "Messages.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "Wire.h"
#include "nomnigraph/Graph/detail/Order.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Representations/Module.h"

namespace nom::onnx {

std::string_view normalDomain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

std::string qualifiedName(std::string_view domain, std::string_view name) {
  if (domain.find("::") != std::string_view::npos) fail("the domain '{}' holds '::'", domain);
  if (domain.empty() && name.find("::") == std::string_view::npos) return std::string(name);
  return fmt::format("{}::{}", domain, name);
}

void NodeMessage::parse(std::string_view message) {
  name = opType = domain = overload = {};
  inputs.clear();
  outputs.clear();
  attributes.clear();
  rest.clear();
  for (Fields field(message); field.next();) {
    switch (field.tag()) {
      case node::kInput: inputs.push_back(field.bytes()); break;
      case node::kOutput: outputs.push_back(field.bytes()); break;
      case node::kName: name = field.bytes(); break;
      case node::kOpType: opType = field.bytes(); break;
      case node::kAttribute: attributes.push_back(field.bytes()); break;
      case node::kDomain: domain = normalDomain(field.bytes()); break;
      case node::kOverload: overload = field.bytes(); [[fallthrough]];
      default: rest += field.raw();
    }
  }
}

std::string NodeMessage::qualifiedName() const { return onnx::qualifiedName(domain, opType); }

std::string NodeMessage::describe() const {
  const std::string_view kind = opType.empty() ? "a node" : opType;
  if (!name.empty()) return fmt::format("{} '{}'", kind, name);
  return outputs.empty() ? std::string(kind)
                         : fmt::format("{} (result '{}')", kind, outputs.front());
}

void GraphMessage::merge(std::string_view message) {
  for (Fields field(message); field.next();) {
    switch (field.tag()) {
      case graph::kNode: nodes.push_back(field.bytes()); continue;
      case graph::kInitializer: initializers.push_back(field.bytes()); continue;
      case graph::kInput: inputs.push_back(field.bytes()); continue;
      case graph::kOutput: outputs.push_back(field.bytes()); continue;
      case graph::kValueInfo: valueInfos.push_back(field.bytes()); continue;
      case graph::kSparseInitializer: sparseInitializers.push_back(field.bytes()); break;
      case graph::kName: name = field.bytes(); break;
      default: break;
    }
    rest += field.raw();
  }
}

void forEachSubgraph(const NodeMessage& node, FunctionRef<void(const GraphMessage&)> visit) {
  for (const std::string_view each : node.attributes) {
    for (Fields field(each); field.next();) {
      if (field.tag() != attribute::kGraph && field.tag() != attribute::kGraphs) continue;
      GraphMessage inner;
      inner.merge(field.bytes());
      visit(inner);
    }
  }
}

void appendCaptures(const NodeMessage& node, int depth, Views& names) {
  forEachSubgraph(node, [&](const GraphMessage& inner) {
    if (depth >= repr::kMaxBlockDepth) fail("blocks nest more than {} deep", repr::kMaxBlockDepth);
    std::unordered_set<std::string_view> own{""};
    Views read;
    for (const auto each : inner.inputs) own.insert(findBytes(each, value_info::kName));
    for (const auto each : inner.initializers) own.insert(findBytes(each, tensor::kName));
    for (const auto each : inner.sparseInitializers) {
      own.insert(findBytes(findBytes(each, sparse_tensor::kValues), tensor::kName));
    }
    for (const auto each : inner.outputs) read.push_back(findBytes(each, value_info::kName));
    NodeMessage child;
    for (const auto each : inner.nodes) {
      child.parse(each);
      own.insert(child.outputs.begin(), child.outputs.end());
      read.insert(read.end(), child.inputs.begin(), child.inputs.end());
      appendCaptures(child, depth + 1, read);
    }
    for (const std::string_view name : read) {
      if (own.insert(name).second) names.push_back(name);
    }
  });
}

void sortNodes(std::span<std::string_view> nodes, int depth) {
  std::unordered_map<std::string_view, std::uint32_t> producers;
  NodeMessage node;
  for (std::uint32_t index = 0; index < nodes.size(); ++index) {
    node.parse(nodes[index]);
    for (const std::string_view name : node.outputs) {
      if (!name.empty()) producers.emplace(name, index);
    }
  }
  const auto order = algorithm::detail::dependenciesFirst(
      nodes.size(), [&](std::uint32_t index, std::vector<std::uint32_t>& needed) {
        node.parse(nodes[index]);
        appendCaptures(node, depth, node.inputs);
        for (const std::string_view name : node.inputs) {
          if (const auto found = producers.find(name); found != producers.end()) {
            needed.push_back(found->second);
          }
        }
      });
  if (!order.cycle.empty()) {
    const auto shown = std::span(order.cycle).first(std::min<std::size_t>(order.cycle.size(), 8));
    fail("the graph has a cycle of {}: {}", plural(order.cycle.size(), "node"),
         join(shown, " needs ", [&](std::uint32_t index) {
           node.parse(nodes[index]);
           return node.describe();
         }));
  }
  const Views unsorted(nodes.begin(), nodes.end());
  std::ranges::transform(order.vertices, nodes.begin(),
                         [&](std::uint32_t index) { return unsorted[index]; });
}

}  // namespace nom::onnx
