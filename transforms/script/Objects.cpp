#include "Objects.h"

#include <algorithm>

#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms::lowering {

using namespace repr;

Item make(Kind kind, NodeRef value) {
  auto item = std::make_shared<Object>();
  item->kind = kind;
  item->value = value;
  return item;
}

Item text(std::string value) {
  Item item = make(Kind::Text);
  item->text = std::move(value);
  return item;
}

Item sequence(NodeRef value, Type element) {
  Item item = make(Kind::Sequence, value);
  item->element = std::move(element);
  return item;
}

Item container(Kind kind, Items items) {
  constexpr std::size_t kDeepest = 32, kHeaviest = 1 << 20;
  Item whole = make(kind);
  for (const Item& item : items) {
    // A list can change, and with it the measures of whatever held it.
    if (kind == Kind::List && (item->kind == Kind::List || item->kind == Kind::Tuple)) {
      fail("a list cannot hold {}", describe(item->kind));
    }
    whole->depth = std::max(whole->depth, item->depth + 1);
    whole->weight += item->weight;
  }
  if (whole->depth > kDeepest) fail("tuples nest more than {} deep", kDeepest);
  if (whole->weight > kHeaviest) fail("it would hold more than {} items", kHeaviest);
  whole->items = std::move(items);
  return whole;
}

Item tensorList(const Nodes& values) {
  Items items;
  std::ranges::transform(values, std::back_inserter(items), tensor);
  return container(Kind::List, std::move(items));
}

std::string_view describe(Kind kind) {
  switch (kind) {
    case Kind::None: return "None";
    case Kind::Unset: return "uninitialized";
    case Kind::Tensor: return "a tensor";
    case Kind::Number: return "a number";
    case Kind::IntList: return "a list of integers";
    case Kind::Text: return "a string";
    case Kind::Tuple: return "a tuple";
    case Kind::List: return "a list";
    case Kind::Sequence: break;
  }
  return "a list whose length is not known ahead";
}

Type commonType(const Type& a, const Type& b) {
  if (b.kind() == Type::Kind::Unknown) return a;
  if (a.kind() == Type::Kind::Unknown) return b.withDType(b.dtype());
  if (a.dtype() != b.dtype()) {
    fail("a value would be {} or {}, but can have only one element type", toString(a.dtype()),
         toString(b.dtype()));
  }
  if (!a.hasRank() || !b.hasRank() || a.rank() != b.rank()) return Type(a.dtype());
  Dims dims = a.dims();
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if (dims[axis] != b.dims()[axis]) dims[axis] = Dim();
  }
  return {a.dtype(), std::move(dims)};
}

Type elementType(const Object& list) {
  Type type = list.element;
  for (const Item& item : list.items) {
    if (item->kind != Kind::Tensor) fail("only a list of tensors or integers exists at run time");
    type = commonType(type, nn::getType(item->value));
  }
  return type;
}

NodeRef asSequence(Builder& e, const Object& list, DType dtype) {
  if (list.kind == Kind::Sequence) return list.value;
  if (list.items.empty()) {
    if (dtype == DType::Unknown) dtype = DType::Float32;
    return e.op("SequenceEmpty", {}, {{"dtype", static_cast<std::int64_t>(dtype)}});
  }
  Nodes values;
  for (const Item& item : list.items) values.push_back(item->value);
  return e.op("SequenceConstruct", values);
}

Item itemAt(Builder& e, const Object& list, NodeRef index) {
  if (list.kind == Kind::IntList) return number(e.op("Gather", {list.value, index}));
  if (list.kind != Kind::Sequence && list.kind != Kind::List && list.kind != Kind::Tuple) {
    fail("{} has no items", describe(list.kind));
  }
  if (const TensorData* known = nn::getConstant(index); known && list.kind != Kind::Sequence) {
    const std::int64_t at = known->intAt(0), count = std::ssize(list.items);
    if (at < -count || at >= count) fail("there is no item {} among {}", at, count);
    return list.items[at < 0 ? at + count : at];
  }
  if (!list.items.empty() && list.items.front()->kind == Kind::Number) {
    Nodes values;
    for (const Item& item : list.items) {
      if (item->kind != Kind::Number) fail("its items are of different kinds");
      values.push_back(item->value);
    }
    return number(e.op("Gather", {e.list(values), index}));
  }
  const Type type = elementType(list);
  const NodeRef value = e.op("SequenceAt", {asSequence(e, list, type.dtype()), index});
  if (type.hasRank()) nn::get<Tensor>(value)->setType(type);
  return tensor(value);
}

Items itemsOf(Builder& e, const Object& list) {
  if (list.kind == Kind::List || list.kind == Kind::Tuple) return list.items;
  if (list.kind != Kind::IntList) fail("it cannot take apart {}", describe(list.kind));
  const std::optional<Dims> elements = elementsOf(list.value);
  if (!elements) fail("the length of a list is not known ahead");
  Items items;
  for (std::int64_t index = 0; index < std::ssize(*elements); ++index) {
    items.push_back(itemAt(e, list, e.integer(index)));
  }
  return items;
}

}  // namespace nom::transforms::lowering
