// Operators that read a shape, or pick, join and rearrange elements.
#include <algorithm>

#include "Call.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Inference.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

/// More parts than this are a sequence at run time.
constexpr std::int64_t kMostParts = 1024;

/// In [0, rank). PyTorch takes a scalar to have one axis.
std::int64_t wrapped(std::int64_t axis, std::int64_t rank) {
  return static_cast<std::int64_t>(wrapAxis(axis, std::max<std::int64_t>(rank, 1)));
}

Dim dimOf(NodeRef x, std::int64_t axis) {
  const Type& type = nn::getType(x);
  return type.hasRank() ? type.dims()[wrapAxis(axis, type.rank())] : Dim();
}

NodeRef sliceOf(Call& c, NodeRef x, std::int64_t axis, NodeRef start, NodeRef end) {
  return c.op("Slice", {x, c.list({start}), c.list({end}), c.ints({axis})});
}

NodeRef sizesOf(Call& c, NodeRef x, std::int64_t start, std::int64_t end) {
  return sliceOf(c, c.op("Shape", {x}), 0, c.integer(start), c.integer(end));
}

NodeRef permuted(Call& c, NodeRef x, const Ints& order) {
  if (order == axisRange(0, std::ssize(order))) return x;
  return c.op("Transpose", {x}, {{"perm", order}});
}

Item transposed(Call& c, std::int64_t a, std::int64_t b) {
  const std::int64_t rank = rankOf(c.tensorAt(0));
  Ints order = axisRange(0, std::max<std::int64_t>(rank, 1));
  std::swap(order[wrapped(a, rank)], order[wrapped(b, rank)]);
  return tensor(permuted(c, c.tensorAt(0), order));
}

Item permute(Call& c) {
  Ints order = c.intsAt(1);
  for (std::int64_t& axis : order) axis = wrapped(axis, std::ssize(order));
  return tensor(permuted(c, c.tensorAt(0), order));
}

/// (tensor, dim, start, end, step), or (list, start, end, step).
Item slice(Call& c) {
  const bool isTensor = c.kind(0) == Kind::Tensor;
  const std::size_t first = isTensor ? 2 : 1;
  const std::int64_t step = c.has(first + 2) ? c.intAt(first + 2) : 1;
  if (step == 0 || (isTensor && step < 0)) fail("its step cannot be {}", step);
  const NodeRef start = c.has(first) ? c.indexAt(first) : c.integer(step > 0 ? 0 : INT64_MAX);
  const NodeRef end =
      c.has(first + 1) ? c.indexAt(first + 1) : c.integer(step > 0 ? INT64_MAX : INT64_MIN);
  const Object& whole = c.object(0, {Kind::Tensor, Kind::IntList, Kind::List, Kind::Tuple});
  const bool hasItems = !whole.value;
  Nodes operands{hasItems ? c.ints(axisRange(0, std::ssize(whole.items))) : whole.value,
                 c.list({start}), c.list({end}), c.ints({isTensor ? c.intAt(1) : 0})};
  if (step != 1) operands.push_back(c.ints({step}));
  const NodeRef part = c.op("Slice", operands);
  if (!hasItems) return make(whole.kind, part);

  if (!nn::getConstant(part)) fail("the bounds of a part of a list must be known ahead");
  Items items;
  for (const std::int64_t index : nn::getConstant(part)->toInts())
    items.push_back(whole.items[index]);
  return container(whole.kind, std::move(items));
}

Item narrow(Call& c) {
  const NodeRef x = c.tensorAt(0), given = c.indexAt(2);
  const NodeRef fromEnd = c.cast(c.op("Less", {given, c.integer(0)}), DType::Int64);
  const NodeRef start = c.op("Add", {given, c.op("Mul", {fromEnd, c.size(x, c.intAt(1))})});
  return tensor(sliceOf(c, x, c.intAt(1), start, c.op("Add", {start, c.indexAt(3)})));
}

Item squeeze(Call& c) {
  const NodeRef x = c.tensorAt(0);
  if (rankOf(x) == 0) return tensor(x);
  Ints ones;
  for (const std::int64_t axis : c.has(1) ? c.intsAt(1) : axisRange(0, rankOf(x))) {
    const Dim size = dimOf(x, axis);
    if (!size.isConstant()) fail("the rank of its result depends on a size that is not known");
    if (size == 1) ones.push_back(axis);
  }
  return tensor(ones.empty() ? x : c.op("Squeeze", {x, c.ints(ones)}));
}

Item flatten(Call& c) {
  const NodeRef x = c.tensorAt(0);
  const std::int64_t rank = rankOf(x);
  const std::int64_t first = wrapped(c.intAt(1), rank), last = wrapped(c.intAt(2), rank);
  if (first > last) fail("start_dim comes after end_dim");
  NodeRef joined = c.integer(1);
  for (std::int64_t axis = first; axis <= last && axis < rank; ++axis) {
    joined = c.op("Mul", {joined, c.size(x, axis)});
  }
  return tensor(c.reshape(
      x, c.concat({sizesOf(c, x, 0, first), c.list({joined}), sizesOf(c, x, last + 1, rank)})));
}

Item unflatten(Call& c) {
  const NodeRef x = c.tensorAt(0);
  const std::int64_t rank = rankOf(x), axis = wrapped(c.intAt(1), rank);
  return tensor(
      c.reshape(x, c.concat({sizesOf(c, x, 0, axis), c.listAt(2), sizesOf(c, x, axis + 1, rank)})));
}

Item repeat(Call& c) {
  const NodeRef x = c.tensorAt(0);
  const std::int64_t added = std::ssize(itemsOf(c, c.object(1, {Kind::IntList}))) - rankOf(x);
  const NodeRef source = added > 0 ? c.op("Unsqueeze", {x, c.ints(axisRange(0, added))}) : x;
  return tensor(c.op("Tile", {source, c.listAt(1)}));
}

/// How many values the list that `c` gives is unpacked into, if that is all that is done with it.
std::optional<std::int64_t> unpackedCount(const Call& c) {
  if (c.source->getOutDegree() != 1) return static_cast<std::int64_t>(c.source->getOutDegree());
  const NodeRef list = nn::getOutput(c.source);
  const std::vector<NodeRef> users = nn::getConsumers(list);
  if (list->getOutDegree() != 1 || users.empty() || nn::getName(users[0]) != "prim::ListUnpack") {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(users[0]->getOutDegree());
}

/// Parts of `each` elements along an axis, and a last one with the rest.
Item splitEvenly(Call& c, std::int64_t axis, NodeRef each, std::optional<std::int64_t> count) {
  const NodeRef x = c.tensorAt(0);
  const std::optional<std::int64_t> size = dimOf(x, axis).constant();
  if (const TensorData* known = nn::getConstant(each); known && size > 0) {
    if (known->intAt(0) <= 0) fail("a part cannot have {} elements", known->intAt(0));
    count = (*size - 1) / known->intAt(0) + 1;
  }
  if (!count || *count < 1 || *count > kMostParts) {
    Type element = nn::getType(x);
    if (element.hasRank()) {
      Dims dims = element.dims();
      dims[wrapAxis(axis, dims.size())] = Dim();
      element = Type(element.dtype(), std::move(dims));
    }
    return sequence(c.op("SplitToSequence", {x, each}, {{"axis", axis}}), element);
  }
  Nodes sizes(static_cast<std::size_t>(*count), each);
  sizes.back() = c.op("Sub", {c.size(x, axis), c.op("Mul", {each, c.integer(*count - 1)})});
  return tensorList(c.ops(sizes.size(), "Split", {x, c.list(sizes)}, {{"axis", axis}}));
}

Item chunk(Call& c, std::int64_t chunks, std::int64_t axis) {
  if (chunks <= 0) fail("it cannot make {} chunks", chunks);
  const NodeRef size = c.size(c.tensorAt(0), axis);
  const NodeRef each = c.op("Div", {c.op("Add", {size, c.integer(chunks - 1)}), c.integer(chunks)});
  return splitEvenly(c, axis, each, dimOf(c.tensorAt(0), axis) == 0 ? chunks : unpackedCount(c));
}

Item split(Call& c) {
  const std::int64_t axis = c.has(2) ? c.intAt(2) : 0;
  if (c.kind(1) == Kind::Number) return splitEvenly(c, axis, c.indexAt(1), unpackedCount(c));
  const std::size_t count = itemsOf(c, c.object(1, {Kind::IntList})).size();
  return tensorList(c.ops(count, "Split", {c.tensorAt(0), c.listAt(1)}, {{"axis", axis}}));
}

Item unbind(Call& c) {
  const NodeRef x = c.tensorAt(0);
  const std::int64_t axis = c.has(1) ? c.intAt(1) : 0;
  const Dim size = dimOf(x, axis);
  const std::optional<std::int64_t> count = size.isConstant() ? size.constant() : unpackedCount(c);
  if (!count || *count > kMostParts) {
    const Type element = nn::getType(c.op("Gather", {x, c.integer(0)}, {{"axis", axis}}));
    return sequence(c.op("SplitToSequence", {x}, {{"axis", axis}, {"keepdims", 0}}), element);
  }
  if (*count == 0) return tensorList({});
  Nodes parts = c.ops(*count, "Split", {x, c.ints(Ints(*count, 1))}, {{"axis", axis}});
  for (NodeRef& part : parts) part = c.op("Squeeze", {part, c.ints({axis})});
  return tensorList(parts);
}

Item join(Call& c, bool isStack) {
  const Object& list = c.object(0, {Kind::List, Kind::Sequence});
  const std::int64_t axis = c.has(1) ? c.intAt(1) : 0;
  if (list.kind == Kind::Sequence) {
    const NodeRef whole = c.op("ConcatFromSequence", {list.value},
                               {{"axis", axis}, {"new_axis", std::int64_t{isStack}}});
    if (!list.element.hasRank()) return tensor(whole);
    Dims dims = list.element.dims();
    const auto at = dims.begin() + wrapped(axis, std::ssize(dims) + (isStack ? 1 : 0));
    if (!isStack && dims.empty()) fail("scalars cannot be joined; stack them");
    *(isStack ? dims.emplace(at) : at) = Dim();
    nn::get<Tensor>(whole)->setType({dtypeOf(whole), std::move(dims)});
    return tensor(whole);
  }
  const Call each(c, c.source, list.items);
  if (list.items.empty()) fail("the list is empty");
  DType dtype = DType::Unknown;
  Nodes parts;
  for (std::size_t index = 0; index < list.items.size(); ++index) {
    const NodeRef part = each.tensorAt(index);
    dtype = promoteTypes(dtype, dtypeOf(part));
    // PyTorch lets an empty vector be joined to anything.
    if (isStack || nn::getType(part).staticShape() != Shape{0}) parts.push_back(part);
  }
  if (parts.empty()) parts.push_back(each.tensorAt(0));
  for (NodeRef& part : parts) {
    part = c.cast(isStack ? c.op("Unsqueeze", {part, c.ints({axis})}) : part, dtype);
  }
  return tensor(c.concat(parts, axis));
}

void addShapes(Table& t) {
  t.add("size sym_size prim::shape", 1, 2, [](Call& c) {
    const NodeRef shape = c.op("Shape", {c.tensorAt(0)});
    return c.has(1) ? number(c.op("Gather", {shape, c.indexAt(1)})) : intList(shape);
  });
  t.add("dim", 1, 1,
        [](Call& c) { return number(c.op("Size", {c.op("Shape", {c.tensorAt(0)})})); });
  t.add("numel", 1, 1, [](Call& c) { return number(c.op("Size", {c.tensorAt(0)})); });
  t.addView("view reshape _unsafe_view", 2, 2,
            [](Call& c) { return tensor(c.reshape(c.tensorAt(0), c.listAt(1))); });
  t.addView("view_as reshape_as", 2, 2, [](Call& c) {
    return tensor(c.reshape(c.tensorAt(0), c.op("Shape", {c.tensorAt(1)})));
  });
  t.addView("flatten", 3, 3, flatten);
  t.addView("unflatten", 3, 3, unflatten);
  t.addView("squeeze", 1, 2, squeeze);
  t.addView("unsqueeze", 2, 2, [](Call& c) {
    return tensor(c.op("Unsqueeze", {c.tensorAt(0), c.ints({c.intAt(1)})}));
  });
  // A size of -1 keeps the axis, which is what 1 does in ONNX.
  t.addView("expand broadcast_to", 2, 3, [](Call& c) {
    return tensor(c.op("Expand", {c.tensorAt(0), c.op("Abs", {c.listAt(1)})}));
  });
  t.addView("expand_as", 2, 2, [](Call& c) {
    return tensor(c.op("Expand", {c.tensorAt(0), c.op("Shape", {c.tensorAt(1)})}));
  });
  t.add("repeat", 2, 2, repeat);
}

}  // namespace

void addMovement(Table& t) {
  addShapes(t);
  t.addView("t numpy_T matrix_H", 1, 1,
            [](Call& c) { return tensor(c.op("Transpose", {c.tensorAt(0)})); });
  t.addView("mT", 1, 1, [](Call& c) { return transposed(c, -2, -1); });
  t.addView("transpose swapaxes swapdims", 3, 3,
            [](Call& c) { return transposed(c, c.intAt(1), c.intAt(2)); });
  t.addView("permute", 2, 2, permute);
  t.addView("select", 3, 3, [](Call& c) {
    return tensor(c.op("Gather", {c.tensorAt(0), c.indexAt(2)}, {{"axis", c.intAt(1)}}));
  });
  t.addView("slice", 1, 5, slice);
  t.addView("narrow", 4, 4, narrow);
  t.addView("chunk unsafe_chunk", 2, 3,
            [](Call& c) { return chunk(c, c.intAt(1), c.has(2) ? c.intAt(2) : 0); });
  t.addView("prim::ConstantChunk", 1, 1, [](Call& c) {
    const Item parts = chunk(c, c.intAttribute("chunks"), c.intAttribute("dim"));
    return c.source->getOutDegree() == 1 ? itemAt(c, *parts, c.integer(0)) : parts;
  });
  t.addView("split split_with_sizes unsafe_split", 2, 3, split);
  t.addView("unbind", 1, 2, unbind);
  t.add("cat concat concatenate", 1, 2, [](Call& c) { return join(c, false); });
  t.add("stack", 1, 2, [](Call& c) { return join(c, true); });
  t.add("index_select", 3, 3, [](Call& c) {
    const NodeRef indices = c.reshape(c.tensorAt(2), c.ints({-1}));
    return tensor(c.op("Gather", {c.tensorAt(0), indices}, {{"axis", c.intAt(1)}}));
  });
  for (const auto& [name, upper] : {std::pair{"triu", 1}, {"tril", 0}}) {
    t.add(name, 2, 2, [upper](Call& c) {
      return tensor(c.op("Trilu", {c.tensorAt(0), c.indexAt(1)}, {{"upper", upper}}));
    });
  }
}

}  // namespace nom::transforms::lowering
