#include "Regions.h"

#include <algorithm>
#include <ranges>

#include "Translation.h"

namespace nom::rules::meaning {
namespace {

using namespace repr;

constexpr std::size_t kMostOperators = 40, kMostRegions = 8;

/// Takes operators from the last to the first. So when it comes to a value, all that depends on
/// that value has been taken, and what is still open does not.
class Walk {
 public:
  Walk(NodeRef root, const detail::Meaning& pattern)
      : root_(root), block_(nn::getDefiningBlock(root)), pattern_(pattern) {}

  std::vector<NodeRef> run(RegionVisitor visit) {
    if (!enter(root_)) return {};
    while (!open_.empty()) {
      const auto last =
          std::ranges::max_element(open_, {}, [&](NodeRef value) { return keyOf(value); });
      const NodeRef value = *last;
      open_.erase(last);
      const auto isWeightHere = [&](NodeRef other) { return isWeight(other); };
      const bool isOnlyData = std::ranges::all_of(open_, isWeightHere);
      if (isOnlyData && couldMatch() && open_.size() + ends_.size() <= pattern_.weights &&
          (!visit(value, opsAfter(value)) || ++regions_ == kMostRegions))
        return {};
      // What others read as well would have to be computed twice.
      const bool isShared = isOnlyData && !isWeight(value) && isReadOutside(value);
      if (!isShared && enter(value)) continue;
      ends_.push_back(value);
      if (!isWeight(value)) break;
    }
    ends_.insert(ends_.end(), open_.begin(), open_.end());
    return ends_.size() > 1 && (pattern_.families & ~families_) == 0 ? ends_
                                                                     : std::vector<NodeRef>();
  }

 private:
  std::uint64_t keyOf(NodeRef value) const {
    const NodeRef op = nn::getProducer(value);
    return op && nn::getDefiningBlock(value) == block_ ? nn::get<Instruction>(op)->getOrderKey()
                                                       : 0;
  }

  bool isWeight(NodeRef value) const {
    const Type& type = nn::getType(value);
    return type.hasRank() && (type.rank() <= 1 || type.rank() < nn::getType(root_).rank()) &&
           std::ranges::all_of(type.dims(), &Dim::isConstant);
  }

  bool isReadOutside(NodeRef value) const {
    // It stops at the first such use, as a value may have very many.
    const auto isOwn = [&](EdgeId use) {
      const NodeRef user = value.sibling(value.topology().head(use));
      return std::ranges::count(ops_, user) > 0 ||
             (nn::is<NeuralNetOperator>(user) && nn::hasTrait(user, Trait::ReadsShape));
    };
    return value->getOutDegree() > 1 &&
           !std::ranges::all_of(value.topology().outEdges(value.id()), isOwn);
  }

  bool couldMatch() const {
    return (pattern_.families & ~families_) == 0 && (forks_ || !pattern_.isGated);
  }

  /// Takes the producer of a value into the region, if it can be there.
  bool enter(NodeRef value) {
    const NodeRef op = nn::getProducer(value);
    const Admitted* known = op && nn::getDefiningBlock(value) == block_ ? admitted(op) : nullptr;
    if (!known || ops_.size() == kMostOperators || op->getInDegree() > kMostOperators ||
        value != nn::getOutput(op) || (known->families & kReduction & ~pattern_.families) != 0 ||
        ((known->families & kTranscendental) != 0 &&
         ++transcendental_ > pattern_.mostTranscendental))
      return false;
    if ((known->families & (kKink | kRoot)) == kKink && ++kinks_ > pattern_.kinks + 1) return false;
    ops_.push_back(op);
    families_ |= known->families;
    forks_ = forks_ || known->isGated;
    for (std::size_t index = 0; index < std::min(known->dataOperands, op->getInDegree()); ++index) {
      const NodeRef operand = nn::getInput(op, index);
      if (std::ranges::count(open_, operand) > 0) {
        forks_ = true;
      } else if (!isFixed(operand)) {
        open_.push_back(operand);
      }
    }
    return true;
  }

  std::vector<NodeRef> opsAfter(NodeRef input) const {
    std::vector<NodeRef> after;
    const auto depends = [&](NodeRef value) {
      return value == input || std::ranges::count(after, nn::getProducer(value)) > 0;
    };
    for (const NodeRef op : ops_ | std::views::reverse) {
      if (std::ranges::any_of(nn::getInputs(op), depends)) after.push_back(op);
    }
    return after;
  }

  NodeRef root_;
  const Block* block_;
  const detail::Meaning& pattern_;
  std::vector<NodeRef> ops_, open_, ends_;
  Families families_ = 0;
  std::size_t transcendental_ = 0, kinks_ = 0, regions_ = 0;
  bool forks_ = false;
};

}  // namespace

std::vector<NodeRef> forEachRegion(NodeRef root, const detail::Meaning& pattern,
                                   RegionVisitor visit) {
  return Walk(root, pattern).run(visit);
}

}  // namespace nom::rules::meaning
