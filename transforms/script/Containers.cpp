// Lists, tuples and optional values; and what only reports, or calls what the text does not hold.
#include "Call.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

Item constructList(Call& c) {
  const NodeRef result = nn::getOutput(c.source);
  if (!result || script::spelledType(result) != "int[]") return container(Kind::List, c.operands);
  Nodes values;
  for (std::size_t index = 0; index < c.operands.size(); ++index)
    values.push_back(c.indexAt(index));
  return intList(c.list(values));
}

Item unpack(Call& c) {
  const Object& whole = c.object(0, {Kind::Tuple, Kind::List, Kind::IntList, Kind::Sequence});
  const std::size_t count = c.source->getOutDegree();
  const bool isCounted = !whole.value || (whole.kind == Kind::IntList && elementsOf(whole.value));
  Items items = isCounted ? itemsOf(c, whole) : Items();
  while (!isCounted && items.size() < count) {
    items.push_back(itemAt(c, whole, c.integer(std::ssize(items))));
  }
  if (items.size() != count) fail("it unpacks {} items into {}", items.size(), count);
  return count == 1 ? items[0] : container(Kind::Tuple, std::move(items));
}

Item extended(Call& c, const Items& more) {
  const Object& list = c.object(0, {Kind::List, Kind::IntList, Kind::Sequence});
  if (list.kind == Kind::List) {
    Items items = list.items;
    items.insert(items.end(), more.begin(), more.end());
    return container(Kind::List, std::move(items));
  }
  const Call each(c, c.source, more);
  NodeRef value = list.value;
  Type element = list.element;
  for (std::size_t index = 0; index < more.size(); ++index) {
    if (list.kind == Kind::IntList) {
      value = c.concat({value, c.list({each.indexAt(index)})});
    } else {
      element = commonType(element, nn::getType(each.tensorAt(index)));
      value = c.op("SequenceInsert", {value, each.tensorAt(index)});
    }
  }
  return list.kind == Kind::IntList ? intList(value) : sequence(value, element);
}

Item length(Call& c) {
  const Object& whole =
      c.object(0, {Kind::Tensor, Kind::Tuple, Kind::List, Kind::IntList, Kind::Sequence});
  if (whole.kind == Kind::Sequence) return number(c.op("SequenceLength", {whole.value}));
  return number(whole.value ? c.size(whole.value, 0) : c.integer(std::ssize(whole.items)));
}

Item setItem(Call& c) {
  const Object& list = c.object(0, {Kind::List, Kind::IntList});
  Items items = itemsOf(c, list);
  const std::int64_t at = c.intAt(1), count = std::ssize(items);
  if (at < -count || at >= count) fail("there is no item {} among {}", at, count);
  items[at < 0 ? at + count : at] = c.operands[2];
  Call rebuilt(c, c.source, {list.kind == Kind::List ? tensorList({}) : intList(c.ints({}))});
  return extended(rebuilt, items);
}

Item isSame(Call& c, bool wanted) {
  if (c.has(0) && c.has(1)) fail("it can only compare with None");
  return number(c.integer((c.has(0) == c.has(1)) == wanted ? 1 : 0, DType::Bool));
}

}  // namespace

Item joinLists(Call& c) {
  if (c.kind(0) == Kind::IntList) return intList(c.concat({c.listAt(0), c.listAt(1)}));
  return extended(c, c.object(1, {Kind::List}).items);
}

void addContainers(Table& t) {
  t.add("prim::ListConstruct", 0, Table::kAny, constructList);
  t.add("prim::TupleConstruct", 0, Table::kAny,
        [](Call& c) { return container(Kind::Tuple, c.operands); });
  t.addView("prim::ListUnpack prim::TupleUnpack", 1, 1, unpack);
  t.addView("__getitem__ prim::TupleIndex", 2, 2,
            [](Call& c) { return itemAt(c, *c.operands[0], c.indexAt(1)); });
  t.add("append", 2, 2, [](Call& c) { return extended(c, {c.operands[1]}); });
  t.add("extend", 2, 2, joinLists);
  t.add("_set_item", 3, 3, setItem);
  t.add("list copy", 1, 1, [](Call& c) { return extended(c, {}); });
  t.add("len", 1, 1, length);

  t.add("__is__", 2, 2, [](Call& c) { return isSame(c, true); });
  t.add("__isnot__", 2, 2, [](Call& c) { return isSame(c, false); });
  t.add("prim::unchecked_cast prim::unchecked_unwrap_optional _unwrap_optional prim::profile", 1, 1,
        [](Call& c) { return c.operands[0]; });

  t.add("warn prim::Print", 0, Table::kAny, [](Call&) { return make(Kind::None); });
  // Good for a message, and for nothing that compares it.
  t.add("format", 1, Table::kAny, [](Call&) { return make(Kind::Unset); });
  t.add("prim::RaiseException", 0, 2, [](Call& c) -> Item {
    const bool hasMessage = c.kind(0) == Kind::Text;
    fail("the graph may raise {}, which standard operators cannot do",
         hasMessage ? '"' + c.textAt(0, "") + '"' : "an exception");
  });
  t.add("prim::CallFunction prim::CallMethod", 0, Table::kAny, [](Call&) -> Item {
    fail("the text does not hold what it calls; print `inlined_graph` instead of `graph`");
  });
  t.add("prim::GetAttr", 1, 1, [](Call&) -> Item {
    fail("the text does not hold a module's weights; trace a function that takes them as inputs");
  });
}

}  // namespace nom::transforms::lowering
