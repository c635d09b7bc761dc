// Arithmetic, comparisons and logic, on tensors and on Python's numbers alike.
#include <algorithm>

#include "Call.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms::lowering {
namespace {

using namespace repr;
using Binary = std::function<NodeRef(Call&, NodeRef, NodeRef)>;

/// A number if all operands are.
Item result(Call& c, NodeRef value, DType dtype) {
  return make(c.hasTensor() ? Kind::Tensor : Kind::Number, c.cast(value, dtype));
}

/// Python's floats are doubles, and its bools add up as integers.
DType arithmeticType(Call& c, bool asFloat) {
  const DType dtype = c.promoted({0, 1});
  if (c.kind(0) != Kind::Number || c.kind(1) != Kind::Number) {
    return asFloat ? floating(dtype) : dtype;
  }
  return asFloat ? DType::Float64 : promoteTypes(dtype, DType::Int64);
}

Item compute(Call& c, const Binary& formula, bool asFloat = false) {
  const DType dtype = arithmeticType(c, asFloat);
  const NodeRef a = c.valueAs(0, working(dtype)), b = c.valueAs(1, working(dtype));
  return result(c, formula(c, a, b), dtype);
}

Binary plain(const char* name) {
  return [name](Call& c, NodeRef a, NodeRef b) { return c.op(name, {a, b}); };
}

/// `value` times the number at `index`, which may be left out.
NodeRef scaled(Call& c, NodeRef value, std::size_t index) {
  if (!c.has(index)) return value;
  const TensorData* known = nn::getConstant(c.numberAt(index));
  if (known && known->doubleAt(0) == 1) return value;
  if (isFloating(dtypeOf(c.numberAt(index))) && !isFloating(dtypeOf(value))) {
    fail("integer tensors cannot be scaled by a float");
  }
  return c.op("Mul", {value, c.valueAs(index, dtypeOf(value))});
}

Item addOrSubtract(Call& c, const char* name, bool isReversed) {
  return compute(c, [&](Call&, NodeRef a, NodeRef b) {
    return c.op(name, {isReversed ? b : a, scaled(c, isReversed ? a : b, 2)});
  });
}

NodeRef truncatedRest(Call& c, NodeRef a, NodeRef b) { return c.op("Mod", {a, b}, {{"fmod", 1}}); }

/// Whether rounding a quotient down differs from rounding it towards zero.
NodeRef roundsAway(Call& c, NodeRef rest, NodeRef divisor) {
  const NodeRef zero = c.number(0, rest);
  const NodeRef signsDiffer =
      c.op("Xor", {c.op("Less", {rest, zero}), c.op("Less", {divisor, zero})});
  return c.op("And", {signsDiffer, c.op("Not", {c.op("Equal", {rest, zero})})});
}

NodeRef remainder(Call& c, NodeRef a, NodeRef b) {
  if (!isFloating(dtypeOf(a))) return c.op("Mod", {a, b});
  const NodeRef rest = truncatedRest(c, a, b);
  return c.op("Where", {roundsAway(c, rest, b), c.op("Add", {rest, b}), rest});
}

bool isSize(NodeRef value) {
  const Type& type = nn::getType(value);
  const auto elements = type.hasRank() && type.rank() == 0 ? elementsOf(value) : std::nullopt;
  return elements && elements->front().isNonNegative();
}

NodeRef floorDivide(Call& c, NodeRef a, NodeRef b) {
  const bool isFloat = isFloating(dtypeOf(a));
  if (!isFloat && isSize(a) && isSize(b)) return c.op("Div", {a, b});
  const NodeRef rest = truncatedRest(c, a, b);
  const NodeRef down = c.cast(roundsAway(c, rest, b), dtypeOf(a));
  if (!isFloat) return c.op("Sub", {c.op("Div", {a, b}), down});
  // Not floor(a / b), whose quotient may round up to a whole number: 1 // 0.1 is 9.
  const NodeRef whole = c.op("Round", {c.op("Div", {c.op("Sub", {a, rest}), b})});
  return c.op("Where", {c.op("Equal", {b, c.number(0, b)}), c.op("Div", {a, b}),
                        c.op("Sub", {whole, down})});
}

NodeRef truncate(Call& c, NodeRef x) {
  return c.op("Where", {c.op("Less", {x, c.number(0, x)}), c.op("Ceil", {x}), c.op("Floor", {x})});
}

Item divide(Call& c) {
  const std::string mode = c.textAt(2, "");
  if (mode.empty()) return compute(c, plain("Div"), true);
  if (mode == "floor") return compute(c, floorDivide);
  if (mode != "trunc") fail("there is no rounding mode '{}'", mode);
  return compute(c, [](Call& call, NodeRef a, NodeRef b) {
    const NodeRef quotient = call.op("Div", {a, b});
    return isFloating(dtypeOf(a)) ? truncate(call, quotient) : quotient;
  });
}

Item addProduct(Call& c, const char* name) {
  const DType dtype = c.promoted({0, 1, 2}), wide = working(dtype);
  if (name == std::string_view("Div") && !isFloating(c.promoted({1, 2}))) {
    fail("tensor1 and tensor2 are both integral; cast one to a floating type");
  }
  const NodeRef first = scaled(c, c.valueAs(1, wide), 3);
  const NodeRef term = c.op(name, {first, c.valueAs(2, wide)});
  return result(c, c.op("Add", {c.valueAs(0, wide), term}), dtype);
}

Item clamp(Call& c, std::size_t lower, std::size_t upper) {
  const DType dtype = c.promoted({0, lower, upper}), wide = working(dtype);
  NodeRef x = c.valueAs(0, wide);
  if (c.has(lower)) x = c.op("Max", {x, c.valueAs(lower, wide)});
  if (c.has(upper)) x = c.op("Min", {x, c.valueAs(upper, wide)});
  return result(c, x, dtype);
}

Item choose(Call& c, NodeRef condition, std::size_t then, std::size_t otherwise, DType dtype) {
  const NodeRef a = c.valueAs(then, working(dtype)), b = c.valueAs(otherwise, working(dtype));
  return result(c, c.op("Where", {c.cast(condition, DType::Bool), a, b}), dtype);
}

Item extremeOfNumbers(Call& c, const char* name) {
  const Items items = c.operands.size() == 1 ? itemsOf(c, *c.operands[0]) : c.operands;
  if (items.empty()) fail("the list is empty");
  Call each(c, c.source, items);
  DType dtype = DType::Int64;
  for (std::size_t index = 0; index < items.size(); ++index) {
    dtype = promoteTypes(dtype, dtypeOf(each.numberAt(index)));
  }
  Nodes values;
  for (std::size_t index = 0; index < items.size(); ++index) {
    values.push_back(each.valueAs(index, dtype));
  }
  return number(c.op(name, values));
}

void addOfTwo(Table& t) {
  t.add("add", 2, 3, [](Call& c) {
    const bool isList = c.kind(0) != Kind::Tensor && c.kind(0) != Kind::Number;
    return isList ? joinLists(c) : addOrSubtract(c, "Add", false);
  });
  t.add("sub subtract", 2, 3, [](Call& c) { return addOrSubtract(c, "Sub", false); });
  t.add("rsub", 2, 3, [](Call& c) { return addOrSubtract(c, "Sub", true); });
  t.add("mul multiply", 2, 2, [](Call& c) { return compute(c, plain("Mul")); });
  t.add("div divide true_divide", 2, 3, divide);
  t.add("floordiv floor_divide", 2, 2, [](Call& c) { return compute(c, floorDivide); });
  t.add("remainder", 2, 2, [](Call& c) { return compute(c, remainder); });
  t.add("fmod", 2, 2, [](Call& c) { return compute(c, truncatedRest); });
  t.add("pow", 2, 2, [](Call& c) {
    return compute(c, plain("Pow"), c.kind(0) == Kind::Number && c.kind(1) == Kind::Number);
  });
  t.add("maximum", 2, 2, [](Call& c) { return compute(c, plain("Max")); });
  t.add("minimum", 2, 2, [](Call& c) { return compute(c, plain("Min")); });
  t.add("prim::max", 1, 2, [](Call& c) { return extremeOfNumbers(c, "Max"); });
  t.add("prim::min", 1, 2, [](Call& c) { return extremeOfNumbers(c, "Min"); });
  t.add("addcmul", 3, 4, [](Call& c) { return addProduct(c, "Mul"); });
  t.add("addcdiv", 3, 4, [](Call& c) { return addProduct(c, "Div"); });
  t.add("lerp", 3, 3, [](Call& c) {
    return compute(c, [](Call& call, NodeRef a, NodeRef b) {
      const NodeRef step = call.op("Mul", {call.op("Sub", {b, a}), call.valueAs(2, dtypeOf(a))});
      return call.op("Add", {a, step});
    });
  });
  t.add("clamp clip", 3, 3, [](Call& c) { return clamp(c, 1, 2); });
  t.add("clamp_min", 2, 2, [](Call& c) { return clamp(c, 1, 2); });
  t.add("clamp_max", 2, 2, [](Call& c) { return clamp(c, 2, 1); });
  t.add("where", 3, 3, [](Call& c) { return choose(c, c.tensorAt(0), 1, 2, c.promoted({1, 2})); });
  t.add("masked_fill", 3, 3,
        [](Call& c) { return choose(c, c.tensorAt(1), 2, 0, dtypeOf(c.tensorAt(0))); });

  // A range of Python's, as a `for` loop is written with it.
  t.add("__range_length", 3, 3, [](Call& c) {
    const NodeRef back = floorDivide(c, c.op("Sub", {c.indexAt(0), c.indexAt(1)}), c.indexAt(2));
    return number(c.op("Max", {c.op("Neg", {back}), c.integer(0)}));
  });
  t.add("__derive_index", 3, 3, [](Call& c) {
    return number(c.op("Add", {c.indexAt(1), c.op("Mul", {c.indexAt(0), c.indexAt(2)})}));
  });
}

void addOfOne(Table& t) {
  const auto add = [&](const char* names, const std::function<NodeRef(Call&, NodeRef)>& formula) {
    t.add(names, 1, 1, [formula](Call& c) {
      const DType dtype = c.promoted({0});
      return result(c, formula(c, c.valueAs(0, working(dtype))), dtype);
    });
  };
  add("neg negative", [](Call& c, NodeRef x) { return c.op("Neg", {x}); });
  add("abs absolute prim::abs", [](Call& c, NodeRef x) { return c.op("Abs", {x}); });
  add("sign sgn", [](Call& c, NodeRef x) { return c.op("Sign", {x}); });
  add("trunc fix", [](Call& c, NodeRef x) { return isFloating(dtypeOf(x)) ? truncate(c, x) : x; });
  for (const auto& [names, name] :
       {std::pair{"floor", "Floor"}, {"ceil", "Ceil"}, {"round", "Round"}}) {
    add(names, [name](Call& c, NodeRef x) { return isFloating(dtypeOf(x)) ? c.op(name, {x}) : x; });
  }
  t.add("square", 1, 1, [](Call& c) {
    const DType own = dtypeOf(c.tensorAt(0)), dtype = own == DType::Bool ? DType::Int64 : own;
    const NodeRef x = c.valueAs(0, working(dtype));
    return result(c, c.op("Mul", {x, x}), dtype);
  });
  for (const auto& [names, name] : {std::pair{"isnan", "IsNaN"}, {"isinf", "IsInf"}}) {
    t.add(names, 1, 1, [name](Call& c) {
      return result(c, c.op(name, {c.valueAs(0, working(floating(c.promoted({0}))))}), DType::Bool);
    });
  }
}

NodeRef equalLists(Call& c) {
  const Items a = itemsOf(c, *c.operands[0]), b = itemsOf(c, c.object(1, {Kind::IntList}));
  NodeRef all = c.integer(a.size() == b.size() ? 1 : 0, DType::Bool);
  for (std::size_t index = 0; index < std::min(a.size(), b.size()); ++index) {
    all = c.op("And", {all, c.op("Equal", {a[index]->value, b[index]->value})});
  }
  return all;
}

NodeRef compare(Call& c, std::string_view name) {
  if (name == "Equal" && c.kind(0) == Kind::IntList) return equalLists(c);
  if (name == "Equal" && c.kind(0) == Kind::Text) {
    return c.integer(c.textAt(0, "") == c.object(1, {Kind::Text}).text ? 1 : 0, DType::Bool);
  }
  const DType dtype = c.promoted({0, 1});
  const auto operand = [&](std::size_t index) {
    return c.cast(c.valueAs(index, dtype), isFloating(dtype) ? working(dtype) : DType::Int64);
  };
  return c.op(name, {operand(0), operand(1)});
}

void addLogic(Table& t) {
  constexpr DType kBool = DType::Bool;
  for (const auto& [names, name] : {std::pair{"eq", "Equal"},
                                    {"lt less", "Less"},
                                    {"le less_equal", "LessOrEqual"},
                                    {"gt greater", "Greater"},
                                    {"ge greater_equal", "GreaterOrEqual"}}) {
    t.add(names, 2, 2, [name](Call& c) { return result(c, compare(c, name), kBool); });
  }
  t.add("ne not_equal", 2, 2,
        [](Call& c) { return result(c, c.op("Not", {compare(c, "Equal")}), kBool); });
  for (const auto& [own, name] : {std::pair{"and", "And"}, {"or", "Or"}, {"xor", "Xor"}}) {
    t.add(fmt::format("logical_{}", own), 2, 2, [name](Call& c) {
      return result(c, c.op(name, {c.valueAs(0, kBool), c.valueAs(1, kBool)}), kBool);
    });
    t.add(fmt::format("bitwise_{0} __{0}__ __i{0}__", own), 2, 2, [name](Call& c) {
      const DType dtype = c.promoted({0, 1});
      const std::string whole = std::string(dtype == kBool ? "" : "Bitwise") + name;
      return result(c, c.op(whole, {c.valueAs(0, dtype), c.valueAs(1, dtype)}), dtype);
    });
  }
  t.add("logical_not __not__", 1, 1,
        [](Call& c) { return result(c, c.op("Not", {c.valueAs(0, kBool)}), kBool); });
  t.add("bitwise_not", 1, 1, [](Call& c) {
    return tensor(c.op(dtypeOf(c.tensorAt(0)) == kBool ? "Not" : "BitwiseNot", {c.tensorAt(0)}));
  });
}

}  // namespace

void addArithmetic(Table& table) {
  addOfTwo(table);
  addOfOne(table);
  addLogic(table);
}

}  // namespace nom::transforms::lowering
