// Each function of Array.h as standard operators.
#include <array>

#include "Promotion.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Promotion.h"

namespace nom {
namespace {

using namespace eager;
using namespace transforms::lowering;
using repr::Ints;
using repr::operatorNamed;

Array ints(const Ints& values) { return Array(TensorData::of(values)); }
Array axesOf(const Axes& axes) { return axes.list.empty() ? Array() : ints(axes.list); }

Array binary(const repr::OpDef& def, const ArrayLike& a, const ArrayLike& b, DType dtype) {
  const Array *left = Access::array(a), *right = Access::array(b);
  // With no layer to tell, the lists that an operation travels in would be half of its cost.
  if (left && right && layers().empty() && left->hasValue() && left->dtype() == dtype) {
    if (Array result = computeSmall(def, 2, *left, *right); !result.isNull()) return result;
  }
  return performAs(dtype, {def, {}}, std::array{a, b}).front();
}

DType typeOf(const repr::OpDef& def, const ArrayLike& a, const ArrayLike& b) {
  const DType dtype = commonType(def.name, std::array{a, b});
  if (dtype == DType::Unknown) fail("{}: its operands are null", def.name);
  return dtype;
}

/// Beside 16-bit floats, a number keeps the range and the precision of a float32.
Array arithmetic(const repr::OpDef& def, const ArrayLike& a, const ArrayLike& b, DType dtype) {
  const auto isOther = [&](const ArrayLike& operand) {
    const Array* array = Access::array(operand);
    return !array || array->dtype() != dtype;
  };
  if (dtype == DType::Bool || (isHalf(dtype) && (isOther(a) || isOther(b))))
    return binary(def, a, b, working(dtype)).to(dtype);
  return binary(def, a, b, dtype);
}

Array arithmetic(const repr::OpDef& def, const ArrayLike& a, const ArrayLike& b) {
  return arithmetic(def, a, b, typeOf(def, a, b));
}

Array compare(const char* name, const ArrayLike& a, const ArrayLike& b) {
  const repr::OpDef& def = operatorNamed(name);
  const DType dtype = typeOf(def, a, b);
  return binary(def, a, b, dtype == DType::Bool ? working(dtype) : dtype);
}

Array logic(const std::string& name, const ArrayLike& a, const ArrayLike& b) {
  const DType dtype = typeOf(operatorNamed(name), a, b);
  return binary(operatorNamed(dtype == DType::Bool ? name : "Bitwise" + name), a, b, dtype);
}

Array unary(std::string_view name, const Array& x) {
  const repr::OpDef& def = operatorNamed(name);
  const DType dtype = def.types == repr::OpDef::Types::Floating ? floating(x.dtype()) : x.dtype();
  return perform({def, {}}, {converted(name, x, dtype)}).front();
}

Array whole(std::string_view name, const Array& x) {
  return isFloating(x.dtype()) ? unary(name, x) : identity(x);
}

/// ONNX has no power and no matrix product of integers below 32 bits.
Array inWideIntegers(std::string_view name, const ArrayLike& a, const ArrayLike& b) {
  const DType dtype = typeOf(operatorNamed(name), a, b);
  const DType wide = isFloating(dtype) || sizeOf(dtype) >= 4 ? dtype : DType::Int32;
  const auto widened = [&](const ArrayLike& operand) {
    return converted(name, converted(name, operand, dtype), wide);
  };
  return converted(name, call(name, {widened(a), widened(b)}), dtype);
}

Array reduce(std::string_view name, const Array& x, const Axes& axes, bool keepDims) {
  const repr::Attributes attributes{{"keepdims", keepDims ? 1 : 0}};
  return axes.list.empty() ? call(name, {x}, attributes)
                           : call(name, {x, ints(axes.list)}, attributes);
}

Array accumulate(std::string_view name, const Array& x, const Axes& axes, bool keepDims) {
  return reduce(name, isFloating(x.dtype()) ? x : converted(name, x, DType::Int64), axes, keepDims);
}

/// Where ONNX's operator has an answer for no elements, PyTorch and NumPy have none.
Array extreme(std::string_view name, const Array& x, const Axes& axes, bool keepDims) {
  // ONNX leaves out 16-bit integers.
  const bool widens = x.dtype() == DType::Int16 || x.dtype() == DType::UInt16;
  Array result = widens ? reduce(name, x.to(DType::Int32), axes, keepDims).to(x.dtype())
                        : reduce(name, x, axes, keepDims);
  if (elementCount(cellOf(x).shape()) == 0 && result.size() > 0)
    fail("{}({}): there is no element to choose", name, describe(x));
  return result;
}

Array position(std::string_view name, const Array& x, std::int64_t axis, bool keepDims) {
  // ONNX leaves out bools.
  return call(name, {x.dtype() == DType::Bool ? x.to(DType::UInt8) : x},
              {{"axis", axis}, {"keepdims", keepDims ? 1 : 0}});
}

}  // namespace

Array full(const Shape& shape, const ArrayLike& value, DType dtype) {
  return broadcastTo(converted("full", value, dtype), shape);
}

Array arange(std::int64_t count, DType dtype) {
  return converted("arange", call("Range", {0, count, 1}), dtype);
}

Array Array::to(DType dtype) const {
  if (dtype == this->dtype()) return identity(*this);
  static const repr::OpDef& kCast = operatorNamed("Cast");
  return dispatch({kCast, {{"to", static_cast<std::int64_t>(dtype)}}}, {this, 1}).front();
}

Array Array::to(Device device) const { return identity(*this, device); }

Array Array::operator[](std::int64_t index) const { return take(*this, index); }

const Array& Array::assign(const ArrayLike& values) const& {
  const Array* array = Access::array(values);
  requireStorable("assign", array ? array->dtype() : Access::kind(values), *this);
  Array result = broadcastTo(converted("assign", values, dtype()), shape());
  if (result.device() != device()) result = result.to(device());
  storeResult("assign", result, *this);
  return *this;
}

const Array& Array::operator+=(const ArrayLike& other) const& {
  storeResult("+=", *this + other, *this);
  return *this;
}

const Array& Array::operator-=(const ArrayLike& other) const& {
  storeResult("-=", *this - other, *this);
  return *this;
}

const Array& Array::operator*=(const ArrayLike& other) const& {
  storeResult("*=", *this * other, *this);
  return *this;
}

const Array& Array::operator/=(const ArrayLike& other) const& {
  storeResult("/=", *this / other, *this);
  return *this;
}

Array operator+(const ArrayLike& a, const ArrayLike& b) {
  static const repr::OpDef& kAdd = operatorNamed("Add");
  return arithmetic(kAdd, a, b);
}

Array operator-(const ArrayLike& a, const ArrayLike& b) {
  static const repr::OpDef& kSub = operatorNamed("Sub");
  const DType dtype = typeOf(kSub, a, b);
  if (dtype == DType::Bool)
    fail("{}: bools cannot be subtracted; use != or ~", describeCall("Sub", std::array{a, b}));
  return arithmetic(kSub, a, b, dtype);
}

Array operator*(const ArrayLike& a, const ArrayLike& b) {
  static const repr::OpDef& kMul = operatorNamed("Mul");
  return arithmetic(kMul, a, b);
}

Array operator/(const ArrayLike& a, const ArrayLike& b) {
  static const repr::OpDef& kDiv = operatorNamed("Div");
  return arithmetic(kDiv, a, b, floating(typeOf(kDiv, a, b)));
}

Array pow(const ArrayLike& base, const ArrayLike& exponent) {
  return inWideIntegers("Pow", base, exponent);
}

Array operator-(const Array& x) { return isUnsigned(x.dtype()) ? 0 - x : unary("Neg", x); }
Array maximum(const ArrayLike& a, const ArrayLike& b) {
  return arithmetic(operatorNamed("Max"), a, b);
}
Array minimum(const ArrayLike& a, const ArrayLike& b) {
  return arithmetic(operatorNamed("Min"), a, b);
}
Array clip(const Array& x, const ArrayLike& least, const ArrayLike& most) {
  if (!Access::array(least) && !Access::array(most)) return call("Clip", {x, least, most});
  const DType dtype = commonType("Clip", std::array<ArrayLike, 3>{x, least, most});
  const Array own = converted("Clip", x, dtype);
  const Array low = converted("Clip", least, dtype), high = converted("Clip", most, dtype);
  Array result = minimum(maximum(own, low), high);
  // At a bound, the gradient is all x's, where `maximum` and `minimum` would share it.
  return isFloating(dtype) ? where(result == own, own, result) : result;
}
Array where(const Array& condition, const ArrayLike& then, const ArrayLike& otherwise) {
  return call("Where", {condition, then, otherwise});
}

Array operator==(const ArrayLike& a, const ArrayLike& b) { return compare("Equal", a, b); }
Array operator!=(const ArrayLike& a, const ArrayLike& b) { return ~compare("Equal", a, b); }
Array operator<(const ArrayLike& a, const ArrayLike& b) { return compare("Less", a, b); }
Array operator<=(const ArrayLike& a, const ArrayLike& b) { return compare("LessOrEqual", a, b); }
Array operator>(const ArrayLike& a, const ArrayLike& b) { return compare("Greater", a, b); }
Array operator>=(const ArrayLike& a, const ArrayLike& b) { return compare("GreaterOrEqual", a, b); }
Array operator&(const ArrayLike& a, const ArrayLike& b) { return logic("And", a, b); }
Array operator|(const ArrayLike& a, const ArrayLike& b) { return logic("Or", a, b); }
Array operator~(const Array& x) {
  return unary(x.dtype() == DType::Bool ? "Not" : "BitwiseNot", x);
}

Array abs(const Array& x) { return unary("Abs", x); }
Array sign(const Array& x) { return x.dtype() == DType::Bool ? identity(x) : unary("Sign", x); }
Array floor(const Array& x) { return whole("Floor", x); }
Array ceil(const Array& x) { return whole("Ceil", x); }
Array round(const Array& x) { return whole("Round", x); }
Array sqrt(const Array& x) { return unary("Sqrt", x); }
Array exp(const Array& x) { return unary("Exp", x); }
Array log(const Array& x) { return unary("Log", x); }
Array sin(const Array& x) { return unary("Sin", x); }
Array cos(const Array& x) { return unary("Cos", x); }
Array tan(const Array& x) { return unary("Tan", x); }
Array tanh(const Array& x) { return unary("Tanh", x); }
Array erf(const Array& x) { return unary("Erf", x); }
Array relu(const Array& x) { return isUnsigned(x.dtype()) ? identity(x) : unary("Relu", x); }
Array sigmoid(const Array& x) { return unary("Sigmoid", x); }
Array gelu(const Array& x) { return unary("Gelu", x); }
Array silu(const Array& x) { return x * sigmoid(x); }
Array softplus(const Array& x) { return unary("Softplus", x); }
Array softmax(const Array& x, std::int64_t axis) { return call("Softmax", {x}, {{"axis", axis}}); }
Array logSoftmax(const Array& x, std::int64_t axis) {
  return call("LogSoftmax", {x}, {{"axis", axis}});
}

Array sum(const Array& x, const Axes& axes, bool keepDims) {
  return accumulate("ReduceSum", x, axes, keepDims);
}
Array prod(const Array& x, const Axes& axes, bool keepDims) {
  return accumulate("ReduceProd", x, axes, keepDims);
}
Array mean(const Array& x, const Axes& axes, bool keepDims) {
  if (!isFloating(x.dtype())) fail("mean({}): convert it to a floating type first", describe(x));
  return reduce("ReduceMean", x, axes, keepDims);
}
Array max(const Array& x, const Axes& axes, bool keepDims) {
  return extreme("ReduceMax", x, axes, keepDims);
}
Array min(const Array& x, const Axes& axes, bool keepDims) {
  return extreme("ReduceMin", x, axes, keepDims);
}
Array argmax(const Array& x, std::int64_t axis, bool keepDims) {
  return position("ArgMax", x, axis, keepDims);
}
Array argmin(const Array& x, std::int64_t axis, bool keepDims) {
  return position("ArgMin", x, axis, keepDims);
}
Array matmul(const Array& a, const Array& b) { return inWideIntegers("MatMul", a, b); }

Array reshape(const Array& x, const Shape& shape) {
  const bool hasZero = std::ranges::count(shape, 0) > 0;
  return call("Reshape", {x, ints(shape)},
              hasZero ? repr::Attributes{{"allowzero", 1}} : repr::Attributes());
}

Array transpose(const Array& x, const Ints& permutation) {
  if (permutation.empty()) return call("Transpose", {x});
  Ints axes = permutation;
  for (std::int64_t& axis : axes)
    axis += axis < 0 && axis >= -std::ssize(axes) ? std::ssize(axes) : 0;
  return call("Transpose", {x}, {{"perm", axes}});
}

Array squeeze(const Array& x, const Axes& axes) { return call("Squeeze", {x, axesOf(axes)}); }
Array unsqueeze(const Array& x, const Axes& axes) { return call("Unsqueeze", {x, axesOf(axes)}); }

Array broadcastTo(const Array& x, const Shape& shape) {
  Array result = call("Expand", {x, ints(shape)});
  // Expand broadcasts both ways.
  if (shapeToCheck(result) != shape)
    fail("cannot broadcast {} to {}", describe(x), nom::toString(shape));
  return result;
}

Array concat(const std::vector<Array>& parts, std::int64_t axis) {
  return call("Concat", {parts.begin(), parts.end()}, {{"axis", axis}});
}

Array stack(const std::vector<Array>& parts, std::int64_t axis) {
  std::vector<Array> slices;
  slices.reserve(parts.size());
  for (const Array& part : parts) slices.push_back(unsqueeze(part, axis));
  return concat(slices, axis);
}

std::vector<Array> split(const Array& x, std::size_t parts, std::int64_t axis) {
  const Shape shape = shapeToCheck(x);
  const auto count = static_cast<std::int64_t>(parts);
  if (!hasAxis(shape, axis) || count < 1 || shape[repr::wrapAxis(axis, shape.size())] % count != 0)
    fail("cannot split {} along axis {} into {} equal parts", describe(x), axis, parts);
  return call(parts, operatorNamed("Split"), {x}, {{"axis", axis}, {"num_outputs", count}});
}

Array slice(const Array& x, std::int64_t axis, std::int64_t start, std::int64_t end,
            std::int64_t step) {
  // Going backwards from before the first element, Slice begins at it, and Python takes nothing.
  if (step < 0 && start < -1 && hasAxis(shapeToCheck(x), axis) && start < -x.size(axis))
    start = end = 0;
  return call("Slice", {x, ints({start}), ints({end}), ints({axis}), ints({step})});
}

Array take(const Array& x, const ArrayLike& indices, std::int64_t axis) {
  return call("Gather", {x, indices}, {{"axis", axis}});
}

}  // namespace nom
