// Einstein summation, as transposes, sums and matrix products.
#include <algorithm>
#include <map>

#include "Bodies.h"

namespace nom::repr::rows {
namespace {

/// One for each axis: a letter, or -n to -1 for the n axes of an ellipsis.
using Labels = Ints;

struct Equation {
  std::vector<Labels> operands;
  Labels result;
};

constexpr std::string_view kEllipsis = "...";

bool holds(const Labels& labels, std::int64_t label) {
  return std::ranges::count(labels, label) > 0;
}

std::int64_t placeOf(const Labels& labels, std::int64_t label) {
  return std::ranges::find(labels, label) - labels.begin();
}

Labels joined(Labels first, const Labels& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Labels parseTerm(std::string_view term, std::int64_t ellipsisRank) {
  Labels labels;
  const std::size_t dots = term.find(kEllipsis);
  for (std::size_t at = 0; at < term.size(); ++at) {
    const char letter = term[at];
    if (at == dots) {
      labels = joined(std::move(labels), axisRange(-ellipsisRank, 0));
      at += kEllipsis.size() - 1;
    } else if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z')) {
      labels.push_back(letter);
    } else {
      fail("its equation has the term '{}', which is not letters and at most one '...'", term);
    }
  }
  return labels;
}

Equation parseEquation(const NeuralNetOperator& op, const std::vector<std::size_t>& ranks) {
  std::string text = op.getString("equation");
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view left = std::string_view(text).substr(0, arrow);
  if (std::ranges::count(left, ',') + 1 != std::ssize(ranks)) {
    fail("its equation '{}' does not have one term for each of {} operands", text, ranks.size());
  }
  Equation equation;
  std::map<std::int64_t, std::size_t> uses;
  for (const std::size_t rank : ranks) {
    const std::string_view term = left.substr(0, left.find(','));
    left.remove_prefix(std::min(term.size() + 1, left.size()));
    const Labels& labels = equation.operands.emplace_back(
        parseTerm(term, static_cast<std::int64_t>(rank + kEllipsis.size()) - std::ssize(term)));
    if (labels.size() != rank) fail("the term '{}' does not fit an operand of rank {}", term, rank);
    for (const std::int64_t label : labels) ++uses[label];
  }
  if (arrow == std::string::npos) {
    for (const auto& [label, count] : uses) {
      if (label < 0 || count == 1) equation.result.push_back(label);
    }
    return equation;
  }
  equation.result =
      parseTerm(std::string_view(text).substr(arrow + 2), uses.empty() ? 0 : -uses.begin()->first);
  for (const std::int64_t label : equation.result) {
    if (uses.erase(label) == 0) {
      fail("the result of '{}' has a letter twice, or one that no operand has", text);
    }
  }
  return equation;
}

Type einsumType(const MetaCall& call) {
  std::vector<std::size_t> ranks;
  for (const Operand& each : call.operands) {
    if (!each.type->hasRank()) return Type(sharedDType(call));
    ranks.push_back(each.type->rank());
  }
  const Equation equation = parseEquation(call.op, ranks);
  std::map<std::int64_t, Dim> sizes;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    const Labels& labels = equation.operands[index];
    const Dims& dims = call.type(index).dims();
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      Dim& size = sizes.try_emplace(labels[axis], 1).first->second;
      const Dim& first = dims[static_cast<std::size_t>(placeOf(labels, labels[axis]))];
      if (conflict(first, dims[axis]) ||
          (size != 1 && dims[axis] != 1 && conflict(size, dims[axis]))) {
        fail("axis {} of {} does not have the size that '{}' needs", axis,
             toString(call.type(index)), call.op.getString("equation"));
      }
      size = broadcast(size, dims[axis]);
    }
  }
  Dims dims;
  for (const std::int64_t label : equation.result) dims.push_back(sizes[label]);
  return {sharedDType(call), std::move(dims)};
}

/// A value whose axes have labels.
struct Factor {
  Val value;
  Labels labels;

  Val inOrder(const Labels& order) const {
    Ints permutation;
    for (const std::int64_t label : order) permutation.push_back(placeOf(labels, label));
    return transpose(value, std::move(permutation));
  }

  std::vector<NodeRef> sizesOf(const Labels& some) const {
    std::vector<NodeRef> sizes;
    for (const std::int64_t label : some)
      sizes.push_back(extent(value, static_cast<std::size_t>(placeOf(labels, label))));
    return sizes;
  }

  /// As a stack of matrices.
  Val asMatrices(const Labels& batch, const Labels& rows, const Labels& columns) const {
    const Val ordered = inOrder(joined(joined(batch, rows), columns));
    if (rows.size() == 1 && columns.size() == 1) return ordered;
    std::vector<NodeRef> sizes = sizesOf(batch);
    for (const Labels* merged : {&rows, &columns}) {
      Val total = value.builder().ints({1});
      for (const NodeRef size : sizesOf(*merged)) total = total * size;
      sizes.push_back(total);
    }
    return reshape(ordered, sizes);
  }

  /// Leaves each label on one axis.
  void takeDiagonals() {
    for (std::size_t axis = labels.size(); axis-- > 0;) {
      const std::int64_t first = placeOf(labels, labels[axis]);
      if (std::cmp_equal(first, axis)) continue;
      Ints others = axisRange(0, std::ssize(labels));
      others.erase(others.begin() + first);
      std::vector<NodeRef> sizes = extents(value, 0, labels.size());
      Builder& builder = value.builder();
      sizes[axis] = builder.ints({1});
      const Val indices =
          make("Expand", unsqueeze(positions(value, axis), others), {builder.concat(sizes)});
      const auto dropped = static_cast<std::int64_t>(axis);
      value = make("Squeeze", make("GatherElements", value, {indices}, {{"axis", dropped}}),
                   {builder.ints({dropped})});
      labels.erase(labels.begin() + dropped);
    }
  }

  void sumAllBut(const Labels& kept) {
    Ints axes;
    for (const std::int64_t label : labels) {
      if (!holds(kept, label)) axes.push_back(placeOf(labels, label));
    }
    if (axes.empty()) return;
    value = make("ReduceSum", value, {value.builder().ints(axes)}, {{"keepdims", 0}});
    std::erase_if(labels, [&](std::int64_t label) { return !holds(kept, label); });
  }

  /// The labels whose axes are not known to be of size 1.
  Labels longLabels() const {
    Labels found;
    for (std::size_t axis = 0; axis < knownRank(value); ++axis) {
      if (value.type().dims()[axis] != 1) found.push_back(labels[axis]);
    }
    return found;
  }
};

/// The product, summed over every label that is not `needed`.
Factor contract(Factor a, Factor b, const Labels& needed) {
  // An axis of size 1 broadcasts, which MatMul's inner one does not: it is summed on each side.
  Labels kept = needed;
  for (const Labels inB = b.longLabels(); const std::int64_t label : a.longLabels()) {
    if (holds(inB, label)) kept.push_back(label);
  }
  a.sumAllBut(kept);
  b.sumAllBut(kept);
  Labels batch, rows, inner, columns;
  for (const std::int64_t label : a.labels)
    (!holds(b.labels, label) ? rows : holds(needed, label) ? batch : inner).push_back(label);
  for (const std::int64_t label : b.labels) {
    if (!holds(a.labels, label)) columns.push_back(label);
  }
  Val result =
      make("MatMul", a.asMatrices(batch, rows, inner), {b.asMatrices(batch, inner, columns)});
  if (rows.size() != 1 || columns.size() != 1) {
    std::vector<NodeRef> sizes = extents(result, 0, batch.size());
    std::ranges::copy(a.sizesOf(rows), std::back_inserter(sizes));
    std::ranges::copy(b.sizesOf(columns), std::back_inserter(sizes));
    result = reshape(result, sizes);
  }
  return {result, joined(joined(batch, rows), columns)};
}

Results einsum(const BodyCall& call) {
  std::vector<std::size_t> ranks;
  for (const NodeRef each : call.operands) ranks.push_back(knownRank({call.builder, each}));
  const Equation equation = parseEquation(call.op, ranks);
  std::map<std::int64_t, std::size_t> lastUse;
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    for (const std::int64_t label : equation.operands[index]) lastUse[label] = index;
  }
  const auto factor = [&](std::size_t index) {
    Factor each{widened(operand(call, index)), equation.operands[index]};
    each.takeDiagonals();
    return each;
  };
  Factor total = factor(0);
  for (std::size_t index = 1; index < ranks.size(); ++index) {
    Labels needed = equation.result;
    for (const auto& [label, last] : lastUse) {
      if (last > index) needed.push_back(label);
    }
    total = contract(std::move(total), factor(index), needed);
  }
  total.sumAllBut(equation.result);
  return {cast(total.inOrder(equation.result), knownDType(operand(call, 0)))};
}

}  // namespace

void addEinsum(Registry& registry) {
  registry.add({.name = "Einsum", .traits = Trait::Broadcasts, .meta = einsumType, .body = einsum});
}

}  // namespace nom::repr::rows
