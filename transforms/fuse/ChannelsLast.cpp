// Convolutions and pools become their dense forms, which give images with the channels last, and a
// Transpose restores ONNX's order after each. One forward sweep then moves those Transposes down
// through the operators that can work in either order, until the next dense form takes them in.
#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "Dense.h"
#include "nomnigraph/Internal/Dense.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms {
namespace {

using namespace repr;
using kernels::toChannelsFirst;
using kernels::toChannelsLast;

NodeRef transposed(Builder& b, NodeRef value, Ints perm) {
  return b.op("Transpose", {value}, {{"perm", std::move(perm)}});
}

bool hasOneResult(NodeRef op) {
  const std::vector<NodeRef> results = nn::getOutputs(op);
  return std::all_of(results.begin() + 1, results.end(),
                     [](NodeRef result) { return result->getOutDegree() == 0; });
}

/// What `value` is a Transpose of, if that has the channels last; else null.
NodeRef withChannelsLast(NodeRef value) {
  static const OpDef& kTranspose = operatorNamed("Transpose");
  const NodeRef producer = nn::getProducer(value);
  if (!nn::isOperator(producer, kTranspose)) return nullptr;
  const Ints* perm = std::get_if<Ints>(&nn::get<NeuralNetOperator>(producer)->getAttribute("perm"));
  const NodeRef inner = nn::getInput(producer, 0);
  return perm && perm->size() >= 3 && *perm == toChannelsFirst(perm->size()) &&
                 nn::getType(inner).hasRank() && nn::getType(inner).rank() == perm->size()
             ? inner
             : nullptr;
}

/// One operator, and its replacement.
class Move {
 public:
  /// `images` holds the values with the channels last that the sweep has made.
  Move(Edit& edit, NodeRef op, std::unordered_set<NodeRef>& images)
      : edit_(edit),
        op_(op),
        data_(*nn::get<NeuralNetOperator>(op)),
        operands_(nn::getInputs(op)),
        images_(images) {}

  void toDenseForm(const OpDef& form, Attributes attributes) {
    const Type& type = nn::getType(operands_[0]);
    if (type.dtype() != DType::Float32 || !type.hasRank() || type.rank() < 3) return;
    if (!hasOneResult(op_)) return;
    rank_ = type.rank();
    if (const NodeRef inner = withChannelsLast(operands_[0])) {
      operands_[0] = inner;
      attributes.push_back({"channels_last", std::int64_t{1}});
    }
    if (operands_.size() > 2) operands_.insert(operands_.begin() + 2, edit_.absent());
    replace(form, std::move(attributes), 1);
  }

  /// For an operator that reads an image of this rank.
  void sink(std::size_t rank) {
    rank_ = rank;
    const OpDef& def = data_.getDef();
    if (def.has(Trait::Pointwise)) return sinkPointwise();
    if (def.has(Trait::AlongAxis) && def.maxResults == 1) return sinkAlongAxis(operands_.size());
    if (!withChannelsLast(operands_[0])) return;
    if (def.has(Trait::AlongAxis)) return sinkAlongAxis(1);
    if (def.has(Trait::Reduces)) return sinkReduction();
    if (nn::isOperator(op_, "Pad")) return sinkPad();
    if (nn::isOperator(op_, "Resize")) return sinkResize();
    if (nn::isOperator(op_, "Transpose")) return compose();
    if (nn::isOperator(op_, "Shape")) return readShape();
  }

 private:
  void replace(const OpDef& def, Attributes attributes, std::size_t count) {
    const std::vector<NodeRef> results = edit_.ops(count, def, operands_, std::move(attributes));
    nn::get<NeuralNetOperator>(nn::getProducer(results[0]))->setLabel(data_.getLabel());
    for (std::size_t index = 0; const NodeRef image : results) {
      const NodeRef old = nn::getOutput(op_, index++);
      nn::get<Tensor>(image)->setName(nn::getName(old));
      edit_.replace(old, transposed(edit_, image, toChannelsFirst(rank_)));
      images_.insert(image);
    }
  }

  /// An operand that is broadcast against an image, for the same image with the channels last.
  NodeRef reordered(NodeRef operand) {
    const Type& type = nn::getType(operand);
    if (std::ranges::count(type.dims(), Dim(1)) == std::ssize(type.dims())) return operand;
    if (const NodeRef inner = withChannelsLast(operand); inner && type.rank() == rank_)
      return inner;
    Ints missing(rank_ - type.rank());
    std::iota(missing.begin(), missing.end(), 0);
    if (!missing.empty()) operand = edit_.op("Unsqueeze", {operand, edit_.ints(missing)});
    return transposed(edit_, operand, toChannelsLast(rank_));
  }

  bool reorderOperands(std::size_t count) {
    const auto fits = [&](NodeRef operand) {
      return nn::getType(operand).hasRank() && nn::getType(operand).rank() <= rank_;
    };
    const std::span<NodeRef> some = std::span(operands_).first(count);
    if (!std::ranges::all_of(some, fits)) return false;
    for (NodeRef& operand : some) operand = reordered(operand);
    return true;
  }

  void sinkPointwise() {
    if (op_->getOutDegree() == 1 && reorderOperands(operands_.size()))
      replace(data_.getDef(), data_.getAttributes(), 1);
  }

  /// Where these axes lie in an image with the channels last.
  Ints moved(Ints axes) const {
    for (std::int64_t& axis : axes) axis = toChannelsFirst(rank_)[wrapAxis(axis, rank_)];
    return axes;
  }

  Attributes attributesWith(const std::string& name, AttributeValue value) const {
    Attributes attributes = data_.getAttributes();
    std::erase_if(attributes, [&](const Attribute& each) { return each.name == name; });
    attributes.push_back({name, std::move(value)});
    return attributes;
  }

  void sinkAlongAxis(std::size_t imageCount) {
    const std::int64_t axis = moved({data_.getInt("axis")}).front();
    if (reorderOperands(imageCount))
      replace(data_.getDef(), attributesWith("axis", axis), op_->getOutDegree());
  }

  void sinkPad() {
    if (operands_.size() > 3) return;
    operands_.resize(3, edit_.absent());
    operands_[0] = withChannelsLast(operands_[0]);
    operands_.push_back(edit_.ints(toChannelsFirst(rank_)));
    replace(data_.getDef(), data_.getAttributes(), 1);
  }

  void sinkResize() {
    const Ints axes =
        data_.hasAttribute("axes") ? moved(data_.getInts("axes")) : toChannelsFirst(rank_);
    operands_[0] = withChannelsLast(operands_[0]);
    replace(data_.getDef(), attributesWith("axes", axes), 1);
  }

  void sinkReduction() {
    const TensorData* given = operands_.size() > 1 ? nn::getConstant(operands_[1]) : nullptr;
    if (!given || given->size() == 0) return;
    const std::vector<bool> isReduced = axisMask(given->toInts(), rank_);
    const bool keepsRank = data_.getInt("keepdims") != 0;
    const NodeRef image = withChannelsLast(operands_[0]);
    if (data_.getName() == "ReduceMean" && nn::getType(image).dtype() == DType::Float32 &&
        !isReduced[0] && !isReduced[1] && given->size() + 2 == std::ssize(isReduced)) {
      const OpDef& form = *kernels::denseFormOf(operatorNamed("GlobalAveragePool"));
      operands_.resize(1);
      if (keepsRank) return toDenseForm(form, {});
      const NodeRef means = edit_.op(form, {&image, 1}, {{"channels_last", std::int64_t{1}}});
      return edit_.replace(nn::getOutput(op_),
                           edit_.op("Flatten", {means}, {{"axis", std::int64_t{1}}}));
    }
    if (!keepsRank) return;
    operands_ = {image, edit_.ints(moved(given->toInts()))};
    replace(data_.getDef(), data_.getAttributes(), 1);
  }

  void compose() {
    Ints perm = permutationOf(data_, rank_);
    for (std::int64_t& axis : perm) axis = toChannelsFirst(rank_)[axis];
    const NodeRef image = withChannelsLast(operands_[0]);
    edit_.replace(nn::getOutput(op_),
                  std::ranges::is_sorted(perm) ? image : transposed(edit_, image, perm));
  }

  /// Or the whole image would be transposed for its sizes.
  void readShape() {
    const NodeRef all = edit_.op("Gather", {edit_.op("Shape", {withChannelsLast(operands_[0])}),
                                            edit_.ints(toChannelsFirst(rank_))});
    const std::int64_t end = data_.hasAttribute("end") ? data_.getInt("end") : INT64_MAX;
    edit_.replace(nn::getOutput(op_),
                  edit_.op("Slice", {all, edit_.ints({data_.getInt("start")}), edit_.ints({end})}));
  }

  Edit& edit_;
  NodeRef op_;
  const NeuralNetOperator& data_;
  std::vector<NodeRef> operands_;
  std::unordered_set<NodeRef>& images_;
  std::size_t rank_ = 0;
};

void sweepChannelsLast(Rewriter& rw) {
  std::unordered_set<NodeRef> images;
  for (const NodeRef op : rw.opsInOrder()) {
    if (!rw.has(op)) continue;
    const OpDef& def = nn::getDef(op);
    const OpDef* form = def.has(Trait::Multiplies) ? nullptr : kernels::denseFormOf(def);
    if (!form && (images.empty() || def.isFunction() || def.isOutdated())) continue;
    std::size_t rank = 0;
    for (const NodeRef operand : nn::getInputs(op)) {
      if (const NodeRef inner = withChannelsLast(operand); inner && images.contains(inner))
        rank = std::max(rank, nn::getType(inner).rank());
    }
    if (!form && rank == 0) continue;
    try {
      rw.apply(op, [&](Edit& edit) {
        Move move(edit, op, images);
        form ? move.toDenseForm(*form, nn::get<NeuralNetOperator>(op)->getAttributes())
             : move.sink(rank);
      });
    } catch (const Error&) {
      continue;  // it fails again, by name, if it ever runs
    }
  }
}

}  // namespace

Pass moveChannelsLast() {
  return {"channels_last", "keeps the channels of images last between convolutions and pools",
          sweepChannelsLast};
}

}  // namespace nom::transforms
