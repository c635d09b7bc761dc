#include <algorithm>
#include <bit>

#include "MergeDuplicates.h"
#include "Seen.h"

namespace nom::transforms {
namespace {

using namespace repr;

std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) {
  return (std::rotl(hash, 23) ^ more) * 0x9e3779b97f4a7c15;
}

std::uint64_t hashOf(const TensorData& data, std::size_t mostBytes) {
  const std::span bytes = data.bytes().first(std::min(data.bytes().size(), mostBytes));
  std::uint64_t hash = mixed(
      std::hash<std::string_view>()({reinterpret_cast<const char*>(bytes.data()), bytes.size()}),
      static_cast<std::uint64_t>(data.dtype()));
  for (const std::int64_t size : data.shape()) hash = mixed(hash, static_cast<std::uint64_t>(size));
  return hash;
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
  return &a.getDef() == &b.getDef() &&
         std::ranges::equal(nn::getInputs(first), nn::getInputs(second), sameValue) &&
         std::ranges::equal(nn::getOutputs(first), nn::getOutputs(second), {}, nn::isAbsent,
                            nn::isAbsent) &&
         std::ranges::all_of(a.getAttributes(), agrees) &&
         std::ranges::all_of(b.getAttributes(), agrees);
}

void mergeConstants(Rewriter& rw) {
  Seen byStart(rw), byAll(rw);
  for (const NodeRef node : rw.module().dataFlow.getMutableNodes()) {
    const TensorData* data = rw.has(node) && nn::is<Tensor>(node) ? nn::getConstant(node) : nullptr;
    // An output has to be there under its own name anyway.
    if (!data || nn::isReturnedBy(node, rw.module().body())) continue;
    // The start nearly always tells weights apart, and leaves the rest of the file untouched.
    const auto isSame = [&](NodeRef other) { return *nn::getConstant(other) == *data; };
    NodeRef twin =
        byStart.findOrAdd(hashOf(*data, 256), nullptr, node, [](NodeRef) { return true; });
    if (twin && !isSame(twin))
      twin = byAll.findOrAdd(hashOf(*data, SIZE_MAX), nullptr, node, isSame);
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
    const NodeRef twin = seen.findOrAdd(hashOf(op), nn::get<Instruction>(op)->getBlock(), op,
                                        [&](NodeRef other) { return computesTheSame(other, op); });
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
