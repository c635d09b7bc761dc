#include "RandomGroup.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace nom::test {
namespace {

using namespace repr;
using Kind = RandomGroup::Kind;

class Maker {
 public:
  Maker(RandomGroup& group, std::uint64_t seed, DType dtype, Kind kind)
      : feeds_(group.feeds), b_(group.module), random_(seed), dtype_(dtype), kind_(kind) {}

  void make() {
    shape_.resize(below(5));
    for (std::int64_t& size : shape_)
      size = below(25) == 0 ? 0 : 1 + static_cast<std::int64_t>(below(4));
    if (!shape_.empty()) shape_.back() = oneOf({1, 3, 8, 17, 33, 64, 127, 130, 257, 300});
    if (shape_.size() > 2) shape_[0] = std::min<std::int64_t>(shape_[0], 2);
    values_.push_back(viewed(shape_));
    for (std::size_t count = below(8) == 0 ? 14 : 3; count > 0; --count)
      values_.push_back(viewed(smallerShape()));
    for (std::size_t count = 1 + below(below(4) == 0 ? 40 : 10); count > 0; --count)
      values_.push_back(operation());
    b_.output(values_.back());
    for (std::size_t count = below(3); count > 0; --count) b_.output(pick());
  }

 private:
  std::size_t below(std::size_t end) { return random_() % end; }
  template <typename T>
  T oneOf(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  /// Mostly a recent one, so that chains form.
  Val pick() {
    return values_[values_.size() - 1 -
                   below(below(2) == 0 ? std::min<std::size_t>(values_.size(), 2)
                                       : values_.size())];
  }

  Shape smallerShape() {
    Shape sizes = shape_;
    if (below(3) == 0)
      sizes.erase(sizes.begin(),
                  sizes.begin() + static_cast<std::ptrdiff_t>(below(sizes.size() + 1)));
    for (std::int64_t& size : sizes) size = below(4) == 0 ? 1 : size;
    return sizes;
  }

  Val input(DType dtype, const Shape& sizes) {
    const std::string name = "x" + std::to_string(feeds_.size());
    TensorData& data = feeds_[name] = randomTensor(dtype, sizes, random_());
    if (dtype == DType::Float32 && kind_ != Kind::Sums && below(3) == 0) {
      data = TensorData::copyOf(dtype, sizes, data.bytes());
      for (float& value : data.mutableValues<float>()) {
        if (below(40) == 0) value = oneOf({NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 1e-40F, 2.5F});
      }
    }
    return b_.input(name,
                    {dtype, below(3) == 0 ? Dims(sizes.size()) : Dims(sizes.begin(), sizes.end())});
  }

  /// A value of this shape, through any number of views.
  Val viewed(Shape sizes) {
    const std::size_t how = sizes.empty() ? 7 : below(8);
    if (how > 3) return input(dtype_, sizes);
    const std::size_t axis = below(sizes.size());
    const auto named = static_cast<std::int64_t>(axis);
    if (how == 0) {
      sizes[axis] *= 2;
      return {b_, b_.ops(2, operatorNamed("Split"), std::vector<NodeRef>{viewed(sizes)},
                         {{"axis", named}})[below(2)]};
    }
    if (how == 1) {
      const std::int64_t step = oneOf({1, 2}), end = 1 + sizes[axis] * step;
      sizes[axis] = end + 1;
      return b_.op("Slice", {viewed(sizes), b_.ints({1}), b_.ints({end}), b_.ints({named}),
                             b_.ints({step})});
    }
    if (how == 2) return b_.op("Expand", {input(dtype_, Shape(sizes.size(), 1)), b_.ints(sizes)});
    Ints perm(sizes.size());
    std::iota(perm.begin(), perm.end(), 0);
    std::swap(perm[axis], perm.back());
    std::swap(sizes[axis], sizes.back());
    return b_.op("Transpose", {viewed(sizes)}, {{"perm", perm}});
  }

  Val reduced(Val x) {
    const std::int64_t most = std::min<std::int64_t>(std::ssize(x.type().dims()), oneOf({1, 1, 2}));
    if (most == 0 || elementCount(shape_) == 0) return x;
    const Val axes = b_.ints(most == 1 ? Ints{-1} : Ints{-2, -1});
    const char* name = kind_ == Kind::Sums ? oneOf({"ReduceSum", "ReduceMean", "ReduceMax"})
                                           : oneOf({"ReduceMax", "ReduceMin"});
    const bool keeps = below(3) != 0;
    Val result = b_.op(name, {x, axes}, {{"keepdims", keeps ? 1 : 0}});
    // A sum is scaled back to the size of its terms, and a zero loses its sign, which is anyone's.
    result = std::string_view(name) == "ReduceSum" ? result / 512 : b_.op("Abs", {result});
    return keeps ? result : b_.op("Unsqueeze", {result, axes});
  }

  Val condition(Val first, Val second) {
    const Val test = b_.op(oneOf({"Less", "Greater", "Equal", "LessOrEqual", "GreaterOrEqual"}),
                           {first, second});
    if (below(2) == 0) return below(2) == 0 ? test : b_.op("Not", {test});
    return b_.op(oneOf({"And", "Or", "Xor", "Equal"}), {test, input(DType::Bool, smallerShape())});
  }

  Val operation() {
    const Val first = pick(),
              second = below(4) == 0 ? first.number(static_cast<double>(1 + below(3))) : pick();
    const std::size_t choice = below(10);
    if (choice < 2) return reduced(first);
    if (kind_ == Kind::Sums) {
      const Val result = b_.op(oneOf({"Add", "Sub", "Mul", "Max"}), {first, second});
      return b_.op(oneOf({"Tanh", "Sigmoid"}), {result});
    }
    if (choice < 6)
      return b_.op(oneOf({"Add", "Sub", "Mul", "Max", "Min", isFloating(dtype_) ? "Div" : "Add"}),
                   {first, second});
    if (choice == 6) {
      const Val test = condition(first, second);
      return below(3) == 0 ? b_.op("CastLike", {test, first})
                           : b_.op("Where", {test, pick(), second});
    }
    if (kind_ == Kind::Functions)
      return b_.op(oneOf({"Exp", "Log", "Tanh", "Erf", "Sigmoid", "Softplus"}), {first});
    if (isFloating(dtype_))
      return b_.op(oneOf({"Relu", "Abs", "Neg", "Sign", "Sqrt", "Floor", "Ceil", "Round"}),
                   {first});
    return b_.op("CastLike",
                 {b_.op("Cast", {first}, {{"to", static_cast<int>(DType::Int8)}}), first});
  }

  Feeds& feeds_;
  Builder b_;
  std::mt19937_64 random_;
  DType dtype_;
  Kind kind_;
  Shape shape_;
  std::vector<Val> values_;
};

}  // namespace

RandomGroup::RandomGroup(std::uint64_t seed, DType dtype, Kind kind) {
  Maker(*this, seed, dtype, kind).make();
}

}  // namespace nom::test
