#include "nomnigraph/Internal/Dice.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Narrow.h"

namespace nom::rules::detail {
namespace {

const std::vector<double>& wildFloats() {
  using Single = std::numeric_limits<float>;
  using Double = std::numeric_limits<double>;
  static const std::vector<double> kWild{0,
                                         0,
                                         0,
                                         1,
                                         1,
                                         0.5,
                                         1.5,
                                         2.5,
                                         100,
                                         255,
                                         65504,
                                         0x1p23,
                                         0x1p24,
                                         0x1p31,
                                         1e-8,
                                         1e-30,
                                         1e30,
                                         Single::max(),
                                         Single::min(),
                                         Single::denorm_min(),
                                         Double::max(),
                                         Double::infinity(),
                                         Double::infinity(),
                                         Double::quiet_NaN(),
                                         Double::quiet_NaN()};
  return kWild;
}

/// The number next to `value` that the type can hold.
double beside(double value, DType dtype, double side) {
  const int digits = dtype == DType::Float64   ? 52
                     : dtype == DType::Float32 ? 23
                     : dtype == DType::Float16 ? 10
                                               : 7;
  if (value == 0 || !std::isfinite(value)) return value;
  return value +
         side * std::ldexp(1.0, std::ilogb(std::nextafter(value, value + side * std::abs(value))) -
                                    digits);
}

}  // namespace

TensorData tensorOf(DType dtype, const Shape& shape, const std::vector<double>& values) {
  TensorData data = TensorData::allocate(dtype, shape);
  if (isNarrow(dtype)) {
    encodeNarrow(data, values);
    return data;
  }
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

void Dice::startCase(Choices like) {
  choices_ = std::move(like);
  made_ = 0;
  for (std::uint64_t left = choices_.empty() ? 0 : 1 + random_() % 4; left > 0; --left)
    choices_[random_() % choices_.size()] = random_();
}

std::uint64_t Dice::draw() {
  if (!made_) return random_();
  if (*made_ == choices_.size()) choices_.push_back(random_());
  return choices_[(*made_)++];
}

double Dice::near(double value) {
  return oneOf<double>({value, value, value, value - 1, value + 1, value - 0.5, value + 0.5,
                        value * 2, value / 2, -value});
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
  const auto upTo = [&](std::int64_t least) { return static_cast<double>(between(least, limit)); };
  const std::size_t count =
      rank.value_or(static_cast<std::size_t>(size(upTo(0), limit > 1 ? 5 : 1)));
  Shape result(count, size(upTo(1), limit > 1 ? 6 : 1));
  if (percent(60)) {
    for (std::int64_t& each : result) each = size(upTo(1), limit > 2 && count < 3 ? 128 : upTo(1));
  }
  // Some operators cut an axis into blocks.
  if (limit > 2 && count > 0 && percent(15)) result[below(count)] *= 4;
  return result;
}

Shape Dice::relative(const Shape& base) {
  Shape result(base.begin() + (percent(50) ? 0 : between(0, std::ssize(base))), base.end());
  if (result.size() > 1 && percent(30)) std::swap(result.back(), result[result.size() - 2]);
  if (!result.empty() && percent(30)) result[below(result.size())] = 1;
  return result;
}

double Dice::element(DType dtype, const Texture& texture) {
  const double sign = percent(50) ? 1 : -1;
  const auto perhapsBeside = [&](double value) {
    return texture.isWild && isFloating(dtype) && percent(30)
               ? beside(value, dtype, percent(50) ? 1 : -1)
               : value;
  };
  if (dtype == DType::Bool) return static_cast<double>(between(0, 1));
  if (texture.hasEdges && !hints_.empty() && percent(60)) return perhapsBeside(near(oneOf(hints_)));
  if (texture.isWild && percent(40)) {
    if (percent(25))
      return normal() * std::exp2(static_cast<double>(between(isFloating(dtype) ? -60 : 0, 60)));
    return perhapsBeside(sign * oneOf(wildFloats()));
  }
  if (isFloating(dtype)) return texture.scale * normal();
  // Just more than float16 and float32 can count to.
  if (texture.scale > 100 && percent(20)) return sign * oneOf<double>({2049, 0x1p24 + 1});
  const auto reach = static_cast<std::int64_t>(std::clamp(texture.scale, 9.0, 1000.0));
  return static_cast<double>(between(-reach, reach));
}

TensorData Dice::tensor(DType dtype, const Shape& shape, const Texture& texture) {
  // The elements are no choices of the case, so its neighbours have others.
  const std::optional<std::size_t> made = std::exchange(made_, std::nullopt);
  const bool isPositive =
      !texture.isWild && percent(30);  // so that logarithms and roots are finite
  const bool hasTies = (texture.isWild || texture.hasEdges) && percent(30);
  std::vector<double> values(static_cast<std::size_t>(elementCount(shape)));
  for (std::size_t index = 0; index < values.size(); ++index) {
    const double value =
        hasTies && index > 0 && percent(50) ? values[below(index)] : element(dtype, texture);
    values[index] = isPositive || isUnsigned(dtype) ? std::abs(value) : value;
  }
  TensorData data = tensorOf(dtype, shape, values);
  // A double has no bits for these.
  if (dtype == DType::Int64 && texture.isWild) {
    for (std::int64_t& each : data.mutableValues<std::int64_t>()) {
      if (each >> 53 != 0 && each >> 53 != -1 && percent(50)) each ^= 1;
    }
  }
  made_ = made;
  return data;
}

TensorData Dice::uniform(DType dtype, const Shape& shape) {
  const double value = hinted(oneOf<double>({0, 1, 2, -1, 0.5, 3, 1e-3}));
  return tensorOf(dtype, shape, std::vector(static_cast<std::size_t>(elementCount(shape)), value));
}

}  // namespace nom::rules::detail
