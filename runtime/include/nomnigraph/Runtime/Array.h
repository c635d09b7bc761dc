// Arrays that compute at once, and functions of them that can be compiled and differentiated.
//
//   auto x = nom::array<double>({1, 2, 3});
//   auto f = [](const nom::Array& x) { return sum(tanh(x / (x + 2.0))); };
//   std::vector<double> slope = nom::jit(nom::grad(f))(x).toVector<double>();
//   std::cout << slope[0];  // 0.199251
//
// Broadcasting is NumPy's, and type promotion PyTorch's. An operation that cannot be carried out
// throws an Error with the operator and its operands' shapes, and changes nothing.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "nomnigraph/Runtime/ArrayHandle.h"
#include "nomnigraph/Runtime/detail/Flat.h"

namespace nom {

/// One axis or several; a negative one counts from the end. None stands for all.
struct Axes {
  Axes() = default;
  /// No float or bool, so that `max(x, 0.5)` and `sum(x, true)` do not compile.
  template <std::integral T>
    requires(!std::is_same_v<T, bool>)
  Axes(T axis) : list{static_cast<std::int64_t>(axis)} {}
  Axes(std::initializer_list<std::int64_t> axes) : list(axes) {}
  Axes(repr::Ints axes) : list(std::move(axes)) {}
  repr::Ints list;
};

// Making arrays.

template <typename T>
Array array(const std::vector<T>& values, Shape shape) {
  TensorData data = TensorData::allocate(dtypeOf<T>(), {std::ssize(values)});
  std::ranges::copy(values, data.mutableValues<T>().begin());
  return Array(data.reshaped(std::move(shape)));
}
template <typename T>
Array array(const std::vector<T>& values) {
  return array(values, {std::ssize(values)});
}
template <typename T>
Array array(std::initializer_list<T> values) {
  return array(std::vector<T>(values));
}
/// Of rank 0.
template <typename T>
Array scalar(T value) {
  return array(std::vector<T>{value}, {});
}
Array full(const Shape& shape, const ArrayLike& value, DType dtype = DType::Float32);
inline Array zeros(const Shape& shape, DType dtype = DType::Float32) {
  return full(shape, 0, dtype);
}
inline Array ones(const Shape& shape, DType dtype = DType::Float32) {
  return full(shape, 1, dtype);
}
/// 0, 1, ... up to but without `count`.
Array arange(std::int64_t count, DType dtype = DType::Int64);

/// An array over the caller's row-major memory, which must outlive it. It shows what is written
/// there between operations, and its changes in place go there, unless T is const.
template <typename T>
Array wrap(T* elements, const Shape& shape) {
  return eager::wrap(elements, dtypeOf<std::remove_const_t<T>>(), shape, !std::is_const_v<T>);
}

/// `.npy`, or an ONNX TensorProto (`.pb`).
Array loadArray(const std::filesystem::path& path);
void saveArray(const Array& array, const std::filesystem::path& path);
/// The type, the shape and the elements, of a large array only those at the ends of each axis.
std::string toString(const Array& array);
std::ostream& operator<<(std::ostream& out, const Array& array);

// Any standard operator, with its ONNX meaning. Operands that share a type are promoted.
//
//   auto x = nom::array<float>({-2, 4});
//   std::cout << nom::call("LeakyRelu", {x}, {{"alpha", 0.25}});  // f32[2] [-0.5, 4]

Array call(std::string_view name, const std::vector<ArrayLike>& operands,
           const repr::Attributes& attributes = {});
/// With several results, or for an operator of your own.
std::vector<Array> call(std::size_t resultCount, const repr::OpDef& def,
                        const std::vector<ArrayLike>& operands,
                        const repr::Attributes& attributes = {});

// Arithmetic and logic.

Array operator+(const ArrayLike& a, const ArrayLike& b);
Array operator-(const ArrayLike& a, const ArrayLike& b);
Array operator*(const ArrayLike& a, const ArrayLike& b);
/// Integers give float32.
Array operator/(const ArrayLike& a, const ArrayLike& b);
inline Array div(const ArrayLike& a, const ArrayLike& b) { return a / b; }
Array operator-(const Array& x);
Array pow(const ArrayLike& base, const ArrayLike& exponent);
Array maximum(const ArrayLike& a, const ArrayLike& b);
Array minimum(const ArrayLike& a, const ArrayLike& b);
Array clip(const Array& x, const ArrayLike& least, const ArrayLike& most);
Array where(const Array& condition, const ArrayLike& then, const ArrayLike& otherwise);

Array operator==(const ArrayLike& a, const ArrayLike& b);
Array operator!=(const ArrayLike& a, const ArrayLike& b);
Array operator<(const ArrayLike& a, const ArrayLike& b);
Array operator<=(const ArrayLike& a, const ArrayLike& b);
Array operator>(const ArrayLike& a, const ArrayLike& b);
Array operator>=(const ArrayLike& a, const ArrayLike& b);
/// Logical on bools, and bit by bit on integers.
Array operator&(const ArrayLike& a, const ArrayLike& b);
Array operator|(const ArrayLike& a, const ArrayLike& b);
Array operator~(const Array& x);

// self + value * tensor1 * tensor2 and self + value * tensor1 / tensor2, each in one kernel.
// `value` is a number or an array of rank 0, and has no say in the type. `out` takes the result's
// shape, unless it is an operand too or wraps memory.

Array addcmul(const Array& self, const ArrayLike& tensor1, const ArrayLike& tensor2,
              const ArrayLike& value = 1);
Array addcdiv(const Array& self, const ArrayLike& tensor1, const ArrayLike& tensor2,
              const ArrayLike& value = 1);
const Array& addcmulOut(const Array& out, const Array& self, const ArrayLike& tensor1,
                        const ArrayLike& tensor2, const ArrayLike& value = 1);
const Array& addcdivOut(const Array& out, const Array& self, const ArrayLike& tensor1,
                        const ArrayLike& tensor2, const ArrayLike& value = 1);

// Functions and activations. Where the result is no whole number, integers give float32.

Array abs(const Array& x);
Array sign(const Array& x);
Array floor(const Array& x);
Array ceil(const Array& x);
/// Ties go to the even number.
Array round(const Array& x);
Array sqrt(const Array& x);
Array exp(const Array& x);
Array log(const Array& x);
Array sin(const Array& x);
Array cos(const Array& x);
Array tan(const Array& x);
Array tanh(const Array& x);
Array erf(const Array& x);
Array relu(const Array& x);
Array sigmoid(const Array& x);
Array gelu(const Array& x);
Array silu(const Array& x);
Array softplus(const Array& x);
Array softmax(const Array& x, std::int64_t axis = -1);
Array logSoftmax(const Array& x, std::int64_t axis = -1);

// Reductions and products. Sums and products of integers are int64, and `mean` takes only floats.

Array sum(const Array& x, const Axes& axes = {}, bool keepDims = false);
Array prod(const Array& x, const Axes& axes = {}, bool keepDims = false);
Array mean(const Array& x, const Axes& axes = {}, bool keepDims = false);
Array max(const Array& x, const Axes& axes = {}, bool keepDims = false);
Array min(const Array& x, const Axes& axes = {}, bool keepDims = false);
Array argmax(const Array& x, std::int64_t axis, bool keepDims = false);
Array argmin(const Array& x, std::int64_t axis, bool keepDims = false);
Array matmul(const Array& a, const Array& b);

// Shapes.

/// One size may be -1.
Array reshape(const Array& x, const Shape& shape);
inline Array flatten(const Array& x) { return reshape(x, {-1}); }
/// Without a permutation, the axes are reversed.
Array transpose(const Array& x, const repr::Ints& permutation = {});
Array squeeze(const Array& x, const Axes& axes = {});
Array unsqueeze(const Array& x, const Axes& axes);
Array broadcastTo(const Array& x, const Shape& shape);
Array concat(const std::vector<Array>& parts, std::int64_t axis = 0);
Array stack(const std::vector<Array>& parts, std::int64_t axis = 0);
/// Into equal parts.
std::vector<Array> split(const Array& x, std::size_t parts, std::int64_t axis = 0);
/// As Python's `start:end:step`.
Array slice(const Array& x, std::int64_t axis, std::int64_t start, std::int64_t end,
            std::int64_t step = 1);
Array take(const Array& x, const ArrayLike& indices, std::int64_t axis = 0);

/// Forgets the kernels of single operations, and gives back the device memory that they keep.
void releaseKernels();

// Functions of functions. Arguments and results are arrays, numbers, and vectors, tuples and pairs
// of those. An argument that is differentiated holds only floating-point arrays.

/// What `jit` returns. Copies share their traces, and many threads may call one at once.
template <typename F>
class Jitted {
 public:
  explicit Jitted(F f) : f_(std::move(f)) {}

  template <typename... Args>
  auto operator()(const Args&... args) const {
    const eager::Flat flat = eager::flatOf(args...);
    return eager::restore<eager::ResultOf<F, Args...>>(
        traces_.call(flat, eager::flatFunction<Args...>(f_)));
  }
  /// How often the function has been traced.
  std::size_t traceCount() const { return traces_.count(); }

 private:
  F f_;
  eager::Traces traces_;
};

/// The first call with each signature (types, shapes, devices, and the values of numbers) runs `f`
/// and traces it; later ones run the optimised, fused graph. Arrays that `f` captures are read at
/// each call, and its changes in place are repeated; all else that it does happens only in a trace.
/// Its results are new arrays. Under a layer of the transformation stack, it just runs `f`.
template <typename F>
Jitted<F> jit(F f) {
  return Jitted<F>(std::move(f));
}

/// `vjp`, below, with the `grad` statements of `rules` before the built-in ones.
template <typename F, typename... Args>
auto vjp(const rules::RuleSet& rules, const F& f, const Args&... args) {
  using Result = eager::ResultOf<F, Args...>;
  const eager::Linearized linear(eager::flatOf(args...), eager::flatFunction<Args...>(f), rules);
  return std::pair(eager::restore<Result>(linear.results()), [linear](const Result& cotangent) {
    return eager::restore<eager::OneOrTuple<Args...>>(linear.pull(eager::flatOf(cotangent)));
  });
}

/// The result of `f`, and a function from a cotangent of that result to those of the arguments: one
/// for one argument, or else a tuple.
///
///   auto square = [](const nom::Array& x) { return x * x; };
///   auto [y, pullback] = nom::vjp(square, nom::array<float>({1, 2}));
///   std::cout << pullback(nom::array<float>({1, 10}));  // f32[2] [2, 40]
template <typename F, typename... Args>
auto vjp(const F& f, const Args&... args) {
  return vjp(rules::RuleSet(), f, args...);
}

/// A function that returns the one element that `f` does, and its gradient with respect to the
/// arguments at the listed positions, by default the first. Several gradients come as a tuple.
/// The `grad` statements of `rules` come before the built-in ones.
template <std::size_t kFirst = 0, std::size_t... kMore, typename F>
auto valueAndGrad(F f, const rules::RuleSet& rules = {}) {
  return [f = std::move(f), rules](const auto&... args) {
    auto all = std::make_tuple(args...);
    const auto ofChosen = [&](const auto&... chosen) -> Array {
      std::tie(std::get<kFirst>(all), std::get<kMore>(all)...) = std::tie(chosen...);
      return std::apply(f, std::as_const(all));
    };
    const auto given = std::tie(args...);
    const auto [value, pullback] =
        vjp(rules, ofChosen, std::get<kFirst>(given), std::get<kMore>(given)...);
    return std::pair(value, pullback(eager::unitCotangent(value)));
  };
}

/// The same, without the value.
template <std::size_t kFirst = 0, std::size_t... kMore, typename F>
auto grad(F f, const rules::RuleSet& rules = {}) {
  return [both = valueAndGrad<kFirst, kMore...>(std::move(f), rules)](const auto&... args) {
    return both(args...).second;
  };
}

// The gradient of a compiled function is compiled: `grad(jit(f))` is `jit(grad(f))`.

template <std::size_t kFirst = 0, std::size_t... kMore, typename F>
auto valueAndGrad(Jitted<F> f, const rules::RuleSet& rules = {}) {
  return jit(valueAndGrad<kFirst, kMore...>(
      [f = std::move(f)](const auto&... args) { return f(args...); }, rules));
}
template <std::size_t kFirst = 0, std::size_t... kMore, typename F>
auto grad(Jitted<F> f, const rules::RuleSet& rules = {}) {
  return jit(grad<kFirst, kMore...>([f = std::move(f)](const auto&... args) { return f(args...); },
                                    rules));
}

}  // namespace nom
