#include <algorithm>
#include <bit>

#include "MergeDuplicates.h"
#include "nomnigraph/Internal/HashIndex.h"

namespace nom::transforms {
namespace {

using namespace repr;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) {
  return (std::rotl(hash, 23) ^ more) * 0x9e3779b97f4a7c15;
}

std::uint64_t hashOf(const TensorData& data) {
  // The start is enough to tell weights apart, and leaves the rest of the file untouched.
  const std::span bytes = data.bytes().first(std::min<std::size_t>(data.bytes().size(), 256));
  return mixed(hashName({reinterpret_cast<const char*>(bytes.data()), bytes.size()}),
               data.bytes().size());
}

std::uint64_t hashOf(NodeRef node) {
  const NeuralNetOperator& op = *nn::get<NeuralNetOperator>(node);
  std::uint64_t hash = op.getDef().key;
  for (const EdgeId edge : node.topology().inEdges(node.id())) {
    const NodeRef operand = node.sibling(node.topology().tail(edge));
    hash = mixed(hash, nn::isAbsent(operand) ? kNoId : operand.id());
  }
  for (const AttributeDef& each : op.getDef().attributes)
    hash = mixed(hash, hashName(toString(op.getAttribute(each.name))));
  return hash;
}

/// As ==, but 0 differs from -0.
bool isIdentical(const AttributeValue& a, const AttributeValue& b) {
  return a == b && toString(a) == toString(b);
}

bool computesTheSame(NodeRef first, NodeRef second) {
  const NeuralNetOperator &a = *nn::get<NeuralNetOperator>(first),
                          &b = *nn::get<NeuralNetOperator>(second);
  const auto sameValue = [](NodeRef x, NodeRef y) {
    return x == y || (nn::isAbsent(x) && nn::isAbsent(y));
  };
  const auto agrees = [&](const Attribute& each) {
    return hasValue(each.value) &&
           isIdentical(a.getAttribute(each.name), b.getAttribute(each.name));
  };
  return &a.getDef() == &b.getDef() && a.getBlock()->encloses(*b.getBlock()) &&
         std::ranges::equal(nn::getInputs(first), nn::getInputs(second), sameValue) &&
         std::ranges::equal(nn::getOutputs(first), nn::getOutputs(second), {}, nn::isAbsent,
                            nn::isAbsent) &&
         std::ranges::all_of(a.getAttributes(), agrees) &&
         std::ranges::all_of(b.getAttributes(), agrees);
}

/// The nodes seen so far, by their hash.
class Seen {
 public:
  explicit Seen(const Rewriter& rw) : rw_(rw) {}

  /// An earlier node that `isSame` accepts. If there is none, `node` is remembered.
  NodeRef findOrAdd(std::uint64_t hash, NodeRef node, FunctionRef<bool(NodeRef)> isSame) {
    const std::uint32_t found = index_.find(
        hash, [&](std::uint32_t at) { return rw_.has(nodes_[at]) && isSame(nodes_[at]); });
    if (found != HashIndex::kNone) return nodes_[found];
    index_.add(hash, static_cast<std::uint32_t>(nodes_.size()));
    nodes_.push_back(node);
    return nullptr;
  }

 private:
  const Rewriter& rw_;
  HashIndex index_;
  std::vector<NodeRef> nodes_;
};

void mergeConstants(Rewriter& rw) {
  Seen seen(rw);
  for (const NodeRef node : rw.module().dataFlow.getMutableNodes()) {
    const TensorData* data = rw.has(node) && nn::is<Tensor>(node) ? nn::getConstant(node) : nullptr;
    // An output has to be there under its own name anyway.
    if (!data || nn::isReturnedBy(node, rw.module().body())) continue;
    const NodeRef twin = seen.findOrAdd(
        hashOf(*data), node, [&](NodeRef other) { return *nn::getConstant(other) == *data; });
    if (twin) rw.replace(node, twin);
  }
}

void mergeOperators(Rewriter& rw) {
  Seen seen(rw);
  for (const NodeRef op : rw.opsInOrder()) {
    // A runtime fuses an operator with the DequantizeLinears that it alone reads.
    if (!rw.has(op) || nn::hasTrait(op, Trait::Random | Trait::Unknown | Trait::Effectful |
                                            Trait::Structural | Trait::Dequantizes))
      continue;
    const NodeRef twin =
        seen.findOrAdd(hashOf(op), op, [&](NodeRef other) { return computesTheSame(other, op); });
    if (!twin) continue;
    rw.apply(op, [&](Edit& edit) {
      const std::vector<NodeRef> kept = nn::getOutputs(twin);
      for (std::size_t index = 0; const NodeRef result : nn::getOutputs(op))
        edit.replace(result, kept[index++]);
    });
  }
}

}  // namespace

Pass mergeDuplicates() {
  return {"merge_duplicates", "keeps one of equal constants, and of equal operators",
          [](Rewriter& rw) {
            mergeConstants(rw);
            mergeOperators(rw);
          }};
}

}  // namespace nom::transforms
