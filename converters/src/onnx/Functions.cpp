#include "Functions.h"

#include <algorithm>
#include <set>

#include "ExternalData.h"
#include "Notes.h"
#include "Wire.h"
#include "nomnigraph/Graph/detail/Order.h"
#include "nomnigraph/Internal/Cloner.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::onnx {
namespace {

using namespace repr;

// A function beyond these is carried along like an unknown operator: each call is expanded to find
// its types, and functions that call others twice grow exponentially.
constexpr std::size_t kMostExpandedNodes = 100'000;
constexpr std::size_t kDeepestCalls = 32;

struct FunctionMessage {
  explicit FunctionMessage(std::string_view message) : whole(message) {
    std::string_view shortName, domain;
    for (Fields field(message); field.next();) {
      switch (field.tag()) {
        case function::kName: shortName = field.bytes(); break;
        case function::kDomain: domain = normalDomain(field.bytes()); break;
        case function::kOverload: key.second = field.bytes(); break;
        case function::kInput: inputs.push_back(field.bytes()); break;
        case function::kOutput: outputs.push_back(field.bytes()); break;
        case function::kNode: nodes.push_back(field.bytes()); break;
        case function::kAttribute: attributes.push_back(field.bytes()); break;
        case function::kAttributeWithDefault: defaults.push_back(field.bytes()); break;
        case function::kOpsetImport: readOpsetImport(field.bytes(), domains); break;
        default: break;
      }
    }
    key.first = qualifiedName(domain, shortName);
  }

  std::string_view whole;
  std::pair<std::string, std::string> key;
  Views inputs, outputs, nodes, attributes, defaults;
  Domains domains;
  std::vector<std::uint32_t> callees;
  std::size_t expandedNodes = 0;
  std::size_t callDepth = 0;
};

void forEachNode(const Views& nodes, int depth, FunctionRef<void(const NodeMessage&)> visit) {
  if (depth > kMaxBlockDepth) fail("blocks nest more than {} deep", kMaxBlockDepth);
  NodeMessage node;
  for (const std::string_view message : nodes) {
    node.parse(message);
    visit(node);
    forEachSubgraph(node,
                    [&](const GraphMessage& inner) { forEachNode(inner.nodes, depth + 1, visit); });
  }
}

/// Callees first.
std::vector<std::uint32_t> callOrder(std::vector<FunctionMessage>& functions) {
  std::map<std::pair<std::string, std::string>, std::uint32_t> indices;
  for (std::uint32_t index = 0; const FunctionMessage& each : functions)
    indices[each.key] = index++;
  for (FunctionMessage& each : functions) {
    forEachNode(each.nodes, 0, [&](const NodeMessage& node) {
      ++each.expandedNodes;
      const auto callee = indices.find({node.qualifiedName(), std::string(node.overload)});
      if (callee != indices.end()) each.callees.push_back(callee->second);
    });
  }
  auto order = algorithm::detail::dependenciesFirst(
      functions.size(), [&](std::uint32_t index, std::vector<std::uint32_t>& needed) {
        needed.insert(needed.end(), functions[index].callees.begin(),
                      functions[index].callees.end());
      });
  if (!order.cycle.empty()) {
    fail("the function {} calls itself, through a cycle", functions[order.cycle.front()].key.first);
  }
  return std::move(order.vertices);
}

void defineBody(OpDef& def, FunctionMessage& message, int opset, ReadContext& context) {
  const auto body = std::make_shared<NNModule>(standardOpset(message.domains, opset));
  Builder builder(*body);
  GraphReader(context, *body).readFunction(builder, message.inputs, message.nodes, message.outputs);
  def.body = [body](const BodyCall& call) {
    Cloner cloner(call.op);
    for (std::size_t index = 0; const NodeRef input : body->inputs()) {
      cloner.map(input,
                 index < call.operands.size() ? call.operands[index] : call.builder.absent());
      ++index;
    }
    return cloner.cloneOperators(call.builder, body->body());
  };
  // What it holds that cannot be folded or merged, it cannot be itself.
  for (const NodeRef op : body->opsInOrder()) {
    if (nn::hasTrait(op, Trait::Random | Trait::Unknown)) def.traits = Trait::Random;
  }
}

std::shared_ptr<const OpDef> define(FunctionMessage& message, int opset, ReadContext& context) {
  OpDef def = *unknownOperator(message.key.first);
  def.preserved = withDataInside(message.whole, Message::Function, context.source);
  if (message.expandedNodes > kMostExpandedNodes || message.callDepth > kDeepestCalls) {
    return defineOperator(std::move(def));
  }
  def.traits = Trait::None;
  def.maxResults = message.outputs.size();
  def.operands.clear();
  for (const std::string_view name : message.inputs) {
    OperandDef& operand = def.operands.emplace_back("");
    operand.name = name;
    operand.count = OperandDef::Count::Optional;
    operand.role = OperandDef::Role::Free;
  }
  for (const std::string_view name : message.attributes)
    def.attributes.push_back({std::string(name)});
  for (const std::string_view each : message.defaults) {
    Attribute fallback = decodeAttribute(each, context.source, false).attribute;
    def.attributes.push_back(
        {std::move(fallback.name), AttributeKind::Any, std::move(fallback.value)});
  }
  defineBody(def, message, opset, context);
  return defineOperator(std::move(def));
}

}  // namespace

void readOpsetImport(std::string_view message, Domains& domains) {
  std::string_view domain;
  std::int64_t version = 0;
  for (Fields field(message); field.next();) {
    if (field.tag() == opset_id::kDomain) domain = normalDomain(field.bytes());
    if (field.tag() == opset_id::kVersion) version = field.integer();
  }
  // Of a domain that is imported twice, ONNX takes the higher version.
  const auto earlier = std::ranges::find(domains, domain, &Domains::value_type::first);
  if (earlier == domains.end()) {
    domains.emplace_back(domain, version);
  } else {
    earlier->second = std::max(earlier->second, version);
  }
}

int standardOpset(const Domains& domains, int fallback) {
  for (const auto& [domain, version] : domains) {
    if (!domain.empty()) continue;
    if (version < 1 || version > INT32_MAX) fail("{} is no opset", version);
    return static_cast<int>(version);
  }
  return fallback;
}

void addDomains(const NNModule& module, Domains& domains) {
  const auto add = [&](std::string_view domain) {
    if (std::ranges::count(domains, domain, &Domains::value_type::first) == 0)
      domains.emplace_back(domain, 1);
  };
  if (domains.empty()) add("");
  for (const NodeRef op : module.opsInOrder()) {
    if (!nn::isOperator(op, namedOperator())) add(nn::getDef(op).domain());
  }
  for (auto& [domain, version] : domains) {
    if (domain.empty()) version = module.opset;
  }
}

void putOpsetImports(std::string& out, Tag tag, const Domains& domains) {
  for (const auto& [domain, version] : domains) {
    std::string entry;
    putBytes(entry, opset_id::kDomain, domain);
    putInteger(entry, opset_id::kVersion, version);
    putBytes(out, tag, entry);
  }
}

std::vector<std::shared_ptr<const OpDef>> readFunctions(const Views& messages, int opset,
                                                        ReadContext& context) {
  std::vector<FunctionMessage> functions(messages.begin(), messages.end());
  std::vector<std::shared_ptr<const OpDef>> defs(functions.size());
  for (const std::uint32_t index : callOrder(functions)) {
    FunctionMessage& each = functions[index];
    for (const std::uint32_t callee : each.callees) {
      each.expandedNodes += std::min(functions[callee].expandedNodes, kMostExpandedNodes);
      each.callDepth = std::max(each.callDepth, functions[callee].callDepth + 1);
    }
    try {
      defs[index] = context.operators[each.key] = define(each, opset, context);
    } catch (const Error& error) {
      fail("in the function {}: {}", each.key.first, error.what());
    }
  }
  return defs;
}

}  // namespace nom::onnx
