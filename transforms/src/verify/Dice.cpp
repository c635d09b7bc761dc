#include "Dice.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "nomnigraph/Internal/Dispatch.h"

namespace nom::rules::detail {

using namespace repr;

TensorData tensorOf(DType dtype, const Shape& shape, const std::vector<double>& values) {
  TensorData data = TensorData::allocate(dtype, shape);
  dispatch(dtype, [&]<typename T>() {
    std::ranges::transform(values, data.mutableValues<T>().begin(), [](double value) {
      if constexpr (std::is_integral_v<T>) {
        using Limits = std::numeric_limits<T>;
        if (!(value > static_cast<double>(Limits::min()))) return Limits::min();
        if (value >= static_cast<double>(Limits::max())) return Limits::max();
      }
      return static_cast<T>(value);
    });
  });
  return data;
}

double Dice::hinted(double fallback) {
  return hints_.empty() || percent(50)
             ? fallback
             : oneOf(hints_) + (percent(70) ? 0 : static_cast<double>(between(-1, 1)));
}

Shape Dice::shape(std::int64_t limit, std::optional<std::size_t> rank) {
  const auto size = [&](double fallback, double most) {
    const double wanted = hinted(fallback);
    return static_cast<std::int64_t>(wanted >= 1 && wanted <= most ? wanted : fallback);
  };
  const auto draw = [&](std::int64_t least) { return static_cast<double>(between(least, limit)); };
  Shape result(rank.value_or(static_cast<std::size_t>(size(draw(0), limit > 1 ? 5 : 1))),
               size(draw(1), limit > 1 ? 6 : 1));
  if (percent(50)) {
    for (std::int64_t& each : result)
      each = size(draw(1), limit > 2 && result.size() < 3 ? 128 : draw(1));
  }
  return base_ = result;
}

Shape Dice::relative(const Shape& base) {
  Shape result(base.begin() + (percent(50) ? 0 : between(0, std::ssize(base))), base.end());
  if (result.size() > 1 && percent(30)) std::swap(result.back(), result[result.size() - 2]);
  if (!result.empty() && percent(30)) result[below(result.size())] = 1;
  return result;
}

Ints Dice::axes(std::size_t rank) {
  Ints all(std::max<std::size_t>(rank, 1));
  std::iota(all.begin(), all.end(), 0);
  std::ranges::shuffle(all, random_);
  all.resize(percent(60) ? 1 : 1 + below(all.size()));
  for (std::int64_t& axis : all) axis -= percent(50) ? static_cast<std::int64_t>(rank) : 0;
  return all;
}

Ints Dice::integers(const Shape& subject) {
  Ints list = subject;
  switch (below(9)) {
    case 8:  // padding for an image
      list.assign(2 * subject.size(), 0);
      for (std::size_t at = 0; at < list.size(); ++at)
        list[at] = at % subject.size() < 2 ? 0 : between(0, 1);
      return list;
    case 6:  // the first two axes as one
      if (list.size() > 1) *list.erase(list.begin()) = -1;
      return list;
    case 7:
      list = base_;
      if (list.size() > 1 && percent(50)) std::swap(list.back(), list[list.size() - 2]);
      return list;
    case 0: return list;
    case 1: std::ranges::shuffle(list, random_); return list;
    case 2: return Ints(oneOf<std::size_t>({1, subject.size(), 2 * subject.size()}), between(0, 2));
    case 3: return {oneOf<std::int64_t>({-1, 0, 1, 2, INT64_MAX})};
    case 4:
      if (!list.empty()) list[below(list.size())] = between(-1, 0);
      return list;
    default: list.insert(list.begin(), between(1, 2)); return list;
  }
}

AttributeValue Dice::attribute(AttributeKind kind, const AttributeValue& fallback,
                               const Shape& subject) {
  if (hasValue(fallback) && percent(30)) return fallback;
  const auto rank = static_cast<std::int64_t>(subject.size());
  switch (kind) {
    case AttributeKind::Float:
      return double{static_cast<float>(hinted(oneOf<double>({0.5, 2, 0.125, 1, 1e-3, -1, 0})))};
    case AttributeKind::Axis: return between(-rank, std::max<std::int64_t>(rank - 1, 0));
    case AttributeKind::Axes: return axes(subject.size());
    case AttributeKind::ResultAxes: return axes(subject.size() + 1);
    case AttributeKind::IntList: return integers(subject);
    case AttributeKind::FloatList: return Floats(subject.size(), oneOf<double>({1, 2}));
    case AttributeKind::Tensor: return uniform(DType::Float32, {1});
    case AttributeKind::String: return fallback;
    case AttributeKind::DType:
      return static_cast<std::int64_t>(
          oneOf<DType>({DType::Float32, DType::Float64, DType::Float16, DType::Int32, DType::Int64,
                        DType::UInt8, DType::Bool}));
    case AttributeKind::Permutation: {
      Ints order(subject.size());
      std::iota(order.begin(), order.end(), 0);
      std::ranges::shuffle(order, random_);
      return order;
    }
    default:
      return static_cast<std::int64_t>(
          std::clamp(hinted(static_cast<double>(between(0, 2))), -1e6, 1e6));
  }
}

TensorData Dice::tensor(DType dtype, const Shape& shape, double scale, bool isWild) {
  using Single = std::numeric_limits<float>;
  using Double = std::numeric_limits<double>;
  static const std::vector<double> kWild{0.0,
                                         -0.0,
                                         1,
                                         -1,
                                         Double::infinity(),
                                         -Double::infinity(),
                                         Double::quiet_NaN(),
                                         Single::max(),
                                         -Single::max(),
                                         Single::denorm_min(),
                                         1e-30,
                                         1e30};
  const bool isPositive = !isWild && percent(30);  // so that logarithms and roots are finite
  std::vector<double> values(static_cast<std::size_t>(elementCount(shape)));
  for (double& value : values) {
    value = isFloating(dtype) ? std::normal_distribution(0.0, scale)(random_)
                              : static_cast<double>(between(-9, 9));
    if (isPositive || isUnsigned(dtype)) value = std::abs(value);
    if (isWild && percent(40)) value = oneOf(kWild);
  }
  return tensorOf(dtype, shape, values);
}

TensorData Dice::uniform(DType dtype, const Shape& shape) {
  const double value = hinted(oneOf<double>({0, 1, 2, -1, 0.5, 3, 1e-3}));
  return tensorOf(dtype, shape, std::vector(static_cast<std::size_t>(elementCount(shape)), value));
}

}  // namespace nom::rules::detail
