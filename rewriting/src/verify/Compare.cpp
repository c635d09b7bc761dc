#include "Compare.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <random>

#include "Nudge.h"
#include "nomnigraph/Internal/Dice.h"
#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::transforms {
namespace {

using Tensors = std::vector<TensorData>;

double defaultTolerance(DType dtype) {
  switch (dtype) {
    case DType::Float16: return 1e-2;
    case DType::BFloat16: return 5e-2;
    default: return 1e-4;  // for doubles too: rules take constants that are this near for equal
  }
}

/// The size that nine in ten elements stay under. A mask of -1e30 must not excuse everything else.
double typicalSize(const std::vector<double>& values, double magnitude) {
  std::vector<double> sizes;
  for (const double value : values) {
    if (std::abs(value) < 1e8 * std::max(magnitude * magnitude, 1.0))
      sizes.push_back(std::abs(value));
  }
  if (sizes.empty()) return 0;
  const auto at = sizes.begin() + std::ssize(sizes) * 9 / 10;
  std::ranges::nth_element(sizes, at);
  return *at;
}

std::string elementAt(const TensorData& data, std::int64_t index) {
  if (isNarrow(data.dtype())) return fmt::format("{}", data.doubleAt(index));
  const std::size_t width = sizeOf(data.dtype());
  return elementsToString(TensorData::copyOf(
      data.dtype(), {}, data.bytes().subspan(static_cast<std::size_t>(index) * width, width)));
}

/// A sequence counts as its length and then its tensors.
Tensors tensorsOf(const Values& values) {
  Tensors tensors;
  for (const kernels::RunValue& value : values) {
    if (value.tensor) tensors.push_back(value.tensor);
    if (!value.sequence) continue;
    tensors.push_back(TensorData::integerScalar(DType::Int64, std::ssize(*value.sequence)));
    tensors.insert(tensors.end(), value.sequence->begin(), value.sequence->end());
  }
  return tensors;
}

bool haveOneForm(const Tensors& a, const Tensors& b) {
  return std::ranges::equal(a, b, [](const TensorData& x, const TensorData& y) {
    return x.dtype() == y.dtype() && x.shape() == y.shape();
  });
}

bool anyElement(const TensorData& data, auto test) {
  for (std::int64_t index = 0; index < data.size(); ++index) {
    if (test(data.doubleAt(index))) return true;
  }
  return false;
}

/// Whether a few roundings move some element by about as much as a typical one is large.
bool isErratic(const std::vector<double>& noise, const TensorData& result) {
  return isFloating(result.dtype()) && !noise.empty() &&
         std::ranges::max(noise) > typicalSize(result.toDoubles(), 1);
}

/// For each element of each result, a few times what it moves by when the inputs are jittered.
std::vector<std::vector<double>> noiseOf(const Values& inputs, Computation before,
                                         const Tensors& want, bool isWhole) {
  constexpr int kDraws = 6;
  constexpr double kMargin = 6;
  std::vector<std::vector<double>> noise;
  for (const TensorData& each : want) noise.emplace_back(static_cast<std::size_t>(each.size()));
  std::mt19937_64 random(1);
  bool quantizes = false;
  for (int draw = 0; draw < kDraws; ++draw) {
    const Nudge nudge(static_cast<std::uint64_t>(draw / 2) << 32, draw % 2 == 0 ? 1 : -1);
    Tensors moved;
    try {
      moved = tensorsOf(before(jittered(inputs, random)));
    } catch (const Error&) {
      continue;
    }
    quantizes = nudge.wasApplied();
    for (std::size_t result = 0; haveOneForm(moved, want) && result < want.size(); ++result) {
      for (std::int64_t index = 0; double& most : noise[result]) {
        const double gap = std::abs(moved[result].doubleAt(index) - want[result].doubleAt(index));
        if (std::isfinite(gap)) most = std::max(most, kMargin * gap);
        ++index;
      }
    }
    // A run of a whole model is dear, and more of them cannot make these results comparable.
    if (isWhole && !quantizes && std::ranges::equal(noise, want, isErratic)) break;
  }
  for (std::size_t result = 0; result < want.size(); ++result) {
    std::vector<double>& own = noise[result];
    // Other integers have no rounding to excuse them.
    const double share = isFloating(want[result].dtype()) ? 1 : quantizes ? 1 / kMargin : 0;
    // In a whole model an element can rest in a few draws by chance, while those around it move.
    const double least = !isWhole || own.empty() ? 0
                         : quantizes             ? 2 * std::ranges::max(own) / kMargin
                                                 : share * typicalSize(own, 1);
    for (double& each : own) each = std::max(each * share, least);
  }
  return noise;
}

}  // namespace

std::optional<std::string> firstDifference(const TensorData& got, const TensorData& want,
                                           const Tolerance& tolerance,
                                           const std::vector<double>& noise) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape()) {
    return fmt::format("it is {}, not {}", toString(got), toString(want));
  }
  if (got == want) return std::nullopt;
  const std::vector<double> wanted = want.toDoubles();
  const double relative = tolerance.relative.value_or(defaultTolerance(want.dtype()));
  const double slack = tolerance.floor + relative * typicalSize(wanted, tolerance.magnitude);
  const auto agrees = [&](std::int64_t index) {
    const auto at = static_cast<std::size_t>(index);
    const double a = got.doubleAt(index), b = wanted[at];
    if (!isFloating(want.dtype())) {
      if (!noise.empty() && noise[at] > 0) return std::abs(a - b) <= noise[at] * (1 + 1e-9);
      return isNarrow(want.dtype()) ? a == b || (std::isnan(a) && std::isnan(b))
                                    : got.intAt(index) == want.intAt(index);
    }
    if (std::isnan(b)) return std::isnan(a) || !(tolerance.isExact || tolerance.keepsNans);
    if (tolerance.isExact) return a == b && std::signbit(a) == std::signbit(b);
    if (std::isinf(b)) return a == b || !tolerance.keepsInfinities;
    return std::abs(a - b) <= slack + relative * std::abs(b) + (noise.empty() ? 0 : noise[at]);
  };
  for (std::int64_t index = 0; index < want.size(); ++index) {
    if (!agrees(index))
      return fmt::format("element {} is {}, not {}", index, elementAt(got, index),
                         elementAt(want, index));
  }
  return std::nullopt;
}

Finding compare(const Values& inputs, Computation before, Computation after,
                const Tolerance& tolerance) {
  using enum Finding::Kind;
  std::feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
  const Tensors want = tensorsOf(before(inputs));
  const bool isOutOfRange = !tolerance.isExact && !tolerance.keepsNans &&
                            tolerance.magnitude != 1 &&
                            std::fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) != 0;
  Tensors got;
  try {
    got = tensorsOf(after(inputs));
  } catch (const Error& error) {
    return {Misfits, fmt::format("the result cannot be computed: {}", error.what())};
  }
  if (got.size() != want.size()) return {Misfits, "a sequence has another length"};

  Finding finding{Vacuous, "the original has no result that is a number"};
  std::vector<std::vector<double>> noise;
  for (std::size_t index = 0; index < want.size(); ++index) {
    auto difference = firstDifference(got[index], want[index], tolerance);
    if (difference && !haveOneForm({got[index]}, {want[index]}))
      return {Misfits, *difference, want[index], got[index]};
    if (difference && isOutOfRange) {
      Tolerance onlyNans = tolerance;
      onlyNans.floor = std::numeric_limits<double>::max();
      if (!firstDifference(got[index], want[index], onlyNans))
        return {Vacuous, "the original overflows"};
    }
    if (difference && !tolerance.isExact) {
      if (noise.empty()) noise = noiseOf(inputs, before, want, tolerance.isWhole);
      difference = firstDifference(got[index], want[index], tolerance, noise[index]);
      const bool isDrowned = typicalSize(noise[index], 1) > typicalSize(want[index].toDoubles(), 1);
      if (tolerance.isWhole && (difference ? isErratic(noise[index], want[index]) : isDrowned)) {
        finding.detail = "on these inputs the original's results hang on how it rounds";
        continue;
      }
    }
    if (difference) return {Differs, *difference, want[index], got[index]};

    const auto isCompared = [&](double each) {
      return tolerance.isExact || std::isfinite(each) ||
             (std::isinf(each) && tolerance.keepsInfinities);
    };
    if (anyElement(want[index], isCompared)) finding.kind = Same;
    if (!tolerance.keepsInfinities && hasInfinity(want[index]))
      finding.losesInfinity = finding.losesInfinity || got[index] != want[index];
  }
  return finding;
}

Values jittered(Values values, std::mt19937_64& random, bool keepsWholeNumbers) {
  for (kernels::RunValue& value : values) {
    const DType dtype = value.tensor.dtype();
    if (!isFloating(dtype)) continue;
    const double width = dtype == DType::BFloat16  ? 0x1p-7
                         : dtype == DType::Float16 ? 0x1p-10
                         : dtype == DType::Float32 ? (keepsWholeNumbers ? 0x1p-22 : 0x1p-20)
                                                   : 0x1p-48;
    const TensorData given = value.tensor.aligned();
    value.tensor = TensorData::allocate(dtype, given.shape());
    // This runs on every element of every value of a model, so its generator is the cheapest.
    std::uint64_t state = random();
    dispatch(dtype, [&]<typename T>() {
      std::ranges::transform(
          given.values<T>(), value.tensor.mutableValues<T>().begin(), [&](T element) {
            const auto each = static_cast<double>(static_cast<ComputeType<T>>(element));
            state = state * 6364136223846793005U + 1442695040888963407U;
            // The lowest float of a mask has to stay finite.
            if (!(std::abs(each) < 1e38) ||
                (keepsWholeNumbers && std::abs(each) < 0x1p62 &&
                 each == static_cast<double>(static_cast<std::int64_t>(each))))
              return element;
            const double moved =
                each *
                (1 + width * 0x1p-63 * static_cast<double>(static_cast<std::int64_t>(state)));
            return static_cast<T>(moved);
          });
    });
  }
  return values;
}

bool hasInfinity(const TensorData& data) {
  return isFloating(data.dtype()) && anyElement(data, [](double each) { return std::isinf(each); });
}

}  // namespace nom::transforms
