// Constants, new tensors, and conversions.
#include <algorithm>

#include "Call.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Script.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;

Item constant(Call& c) {
  if (c.source->getOutDegree() != 1) fail("it must have one result");
  if (nn::get<NeuralNetOperator>(c.source)->getAttributes().empty()) return make(Kind::None);
  const AttributeValue& value = c.attribute("value");
  const NodeRef result = nn::getOutput(c.source);
  const auto numbers = [&](const auto& all) {
    Items items;
    for (const auto each : all) {
      const NodeRef scalar = c.constant(TensorData::of({}, std::vector{each}));
      items.push_back(
          number(dtypeOf(result) == DType::Unknown ? scalar : c.cast(scalar, dtypeOf(result))));
    }
    return items;
  };
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return numbers(Ints{*integer})[0];
  if (const auto* real = std::get_if<double>(&value)) return numbers(Floats{*real})[0];
  if (const auto* string = std::get_if<std::string>(&value)) return text(*string);
  if (const auto* reals = std::get_if<Floats>(&value))
    return container(Kind::List, numbers(*reals));
  if (const auto* integers = std::get_if<Ints>(&value)) {
    const bool areInts = dtypeOf(result) == DType::Int64 || script::spelledType(result).empty();
    return areInts ? intList(c.ints(*integers)) : container(Kind::List, numbers(*integers));
  }
  if (const auto* data = std::get_if<TensorData>(&value)) {
    Item item = tensor(c.constant(*data));
    item->isWrapped =
        data->rank() == 0 && (data->dtype() == DType::Float64 || data->dtype() == DType::Int64);
    return item;
  }
  // prim::CallFunction says what is wrong with it.
  if (script::spelledType(result) == "Function") return text("");
  fail("the text does not hold its whole value; make it an input of the graph");
}

/// The type of a tensor that is made of this number.
DType defaultType(NodeRef value) {
  return isFloating(dtypeOf(value)) ? DType::Float32 : dtypeOf(value);
}

Item filled(Call& c, NodeRef shape, NodeRef value, DType dtype) {
  return tensor(c.op("Expand", {c.cast(value, dtype), shape}));
}

Item filledLike(Call& c, NodeRef value, DType dtype) {
  return filled(c, c.op("Shape", {c.tensorAt(0)}), value, dtype);
}

/// (end), (start, end) or (start, end, step); then dtype, layout, device and pin_memory.
Item arange(Call& c) {
  const std::size_t count = c.operands.size() - 4;
  Nodes bounds{c.integer(0), nullptr, c.integer(1)};
  for (std::size_t index = 0; index < count; ++index) {
    bounds[count == 1 ? 1 : index] = c.object(index, {Kind::Number, Kind::Tensor}).value;
  }
  const bool isFloat =
      std::ranges::any_of(bounds, isFloating, [](NodeRef each) { return dtypeOf(each); });
  for (NodeRef& bound : bounds) bound = c.cast(bound, isFloat ? DType::Float64 : DType::Int64);
  const DType dtype = c.dtypeAt(count, isFloat ? DType::Float32 : DType::Int64);
  return tensor(c.cast(c.op("Range", bounds), dtype));
}

Item tensorOfData(Call& c) {
  const Object& data = c.object(0, {Kind::Number, Kind::IntList, Kind::List, Kind::Tensor});
  if (data.kind != Kind::List) {
    const DType own = data.kind == Kind::Tensor ? dtypeOf(data.value) : defaultType(data.value);
    return tensor(c.cast(data.value, c.dtypeAt(1, own)));
  }
  const Call each(c, c.source, data.items);
  Nodes values;
  DType own = data.items.empty() ? DType::Float32 : DType::Bool;
  for (std::size_t index = 0; index < data.items.size(); ++index) {
    own = promoteTypes(own, defaultType(values.emplace_back(each.numberAt(index))));
  }
  const DType dtype = c.dtypeAt(1, own);
  for (NodeRef& value : values) value = c.cast(value, dtype);
  return tensor(c.cast(c.list(values), dtype));
}

/// (self, dtype, ...), (self, device, dtype, ...) or (self, other, ...).
Item to(Call& c) {
  if (c.kind(1) == Kind::Tensor) return tensor(c.cast(c.tensorAt(0), dtypeOf(c.tensorAt(1))));
  const std::size_t at = c.kind(1) == Kind::Number ? 1 : 2;
  const bool isType = c.kind(at) == Kind::Number && dtypeOf(c.numberAt(at)) == DType::Int64 &&
                      (at == 1 || c.operands.size() < 7);
  return tensor(isType ? c.cast(c.tensorAt(0), c.dtypeAt(at, DType::Unknown)) : c.tensorAt(0));
}

Item asNumber(Call& c, DType dtype) {
  const NodeRef value = c.valueAs(0, dtype);
  const bool isScalar = nn::getType(value).hasRank() && rankOf(value) == 0;
  return number(isScalar ? value : c.op("Reshape", {value, c.ints({})}));
}

void addFactories(Table& t) {
  for (const auto& [name, value] : {std::pair{"zeros", 0}, {"ones", 1}}) {
    t.add(name, 5, 5, [value](Call& c) {
      return filled(c, c.listAt(0), c.integer(value), c.dtypeAt(1, DType::Float32));
    });
    t.add(fmt::format("{}_like", name), 6, 6, [value](Call& c) {
      return filledLike(c, c.integer(value), c.dtypeAt(1, dtypeOf(c.tensorAt(0))));
    });
    t.add(fmt::format("new_{}", name), 6, 6, [value](Call& c) {
      return filled(c, c.listAt(1), c.integer(value), c.dtypeAt(2, dtypeOf(c.tensorAt(0))));
    });
  }
  t.add("full", 6, 6, [](Call& c) {
    return filled(c, c.listAt(0), c.numberAt(1), c.dtypeAt(2, defaultType(c.numberAt(1))));
  });
  t.add("full_like", 7, 7,
        [](Call& c) { return filledLike(c, c.numberAt(1), c.dtypeAt(2, dtypeOf(c.tensorAt(0)))); });
  t.add("new_full", 7, 7, [](Call& c) {
    return filled(c, c.listAt(1), c.numberAt(2), c.dtypeAt(3, dtypeOf(c.tensorAt(0))));
  });
  t.add("zero_", 1, 1, [](Call& c) { return filledLike(c, c.integer(0), dtypeOf(c.tensorAt(0))); });
  t.add("fill_ copy_", 2, 3, [](Call& c) {
    const DType dtype = dtypeOf(c.tensorAt(0));
    return filledLike(c, c.valueAs(1, dtype), dtype);
  });
  t.add("arange", 5, 7, arange);
  t.add("scalar_tensor", 5, 5,
        [](Call& c) { return tensor(c.cast(c.numberAt(0), c.dtypeAt(1, DType::Float32))); });
  t.addView("tensor as_tensor", 3, 4, tensorOfData);
}

}  // namespace

void addCreation(Table& t) {
  addFactories(t);
  t.add("prim::Constant", 0, 0, constant);
  t.add("prim::Uninitialized", 0, 0, [](Call&) { return make(Kind::Unset); });
  t.add("clone", 1, 2, [](Call& c) { return tensor(c.tensorAt(0)); });
  t.addView("contiguous detach alias lift_fresh cpu prim::data", 1, 2,
            [](Call& c) { return tensor(c.tensorAt(0)); });
  t.addView("to", 3, 8, to);
  t.addView("type_as", 2, 2,
            [](Call& c) { return tensor(c.cast(c.tensorAt(0), dtypeOf(c.tensorAt(1)))); });
  t.add("Bool is_nonzero", 1, 1, [](Call& c) { return asNumber(c, DType::Bool); });
  t.add("Int IntImplicit", 1, 1, [](Call& c) { return asNumber(c, DType::Int64); });
  t.add("Float FloatImplicit", 1, 1, [](Call& c) { return asNumber(c, DType::Float64); });
  t.add("item ScalarImplicit", 1, 1, [](Call& c) {
    const DType own = dtypeOf(c.tensorAt(0));
    return asNumber(c, isFloating(own) ? DType::Float64 : own == DType::Bool ? own : DType::Int64);
  });
  t.add("prim::NumToTensor", 1, 1, [](Call& c) { return tensor(c.numberAt(0)); });
  t.add("prim::dtype", 1, 1,
        [](Call& c) { return number(c.integer(scalarTypeOf(dtypeOf(c.tensorAt(0))))); });
  t.add("is_floating_point", 1, 1, [](Call& c) {
    return number(c.integer(isFloating(dtypeOf(c.tensorAt(0))) ? 1 : 0, DType::Bool));
  });
  t.add("prim::device", 1, 1, [](Call&) { return text("cpu"); });
}

}  // namespace nom::transforms::lowering
