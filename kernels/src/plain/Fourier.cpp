// The discrete Fourier transform, in float64 and in O(n log n) for every length.
#include <algorithm>
#include <array>
#include <bit>
#include <complex>
#include <numbers>

#include "Lanes.h"
#include "nomnigraph/Internal/Windows.h"

namespace nom::kernels {
namespace {

using Complex = std::complex<double>;
using Signal = std::vector<Complex>;

/// Without the care for infinities that makes `*` slow.
Complex turned(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// exp(-2 pi i * part / whole), exact on the axes.
Complex rootOfUnity(std::size_t part, std::size_t whole) {
  constexpr std::array<Complex, 4> kQuarters{{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  if (4 * part % whole == 0) return kQuarters[4 * part / whole % 4];
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(part) / static_cast<double>(whole));
}

/// A length that is no power of two is a convolution with a chirp, as Bluestein showed, which is
/// done with transforms of a length that is one.
class FourierPlan {
 public:
  explicit FourierPlan(std::size_t length)
      : length_(length),
        padded_(std::has_single_bit(length) ? length : std::bit_ceil(2 * length - 1)) {
    for (std::size_t index = 0; index < padded_ / 2; ++index)
      roots_.push_back(rootOfUnity(index, padded_));
    if (padded_ == length_) return;
    filter_.resize(padded_);
    for (std::size_t index = 0, square = 0; index < length;
         square = (square + 2 * index++ + 1) % (2 * length)) {
      chirp_.push_back(rootOfUnity(square, 2 * length));
      filter_[index] = filter_[(padded_ - index) % padded_] =
          std::conj(chirp_.back()) / static_cast<double>(padded_);
    }
    butterflies(filter_);
  }

  void transform(Signal& signal) const {
    if (padded_ == length_) return butterflies(signal);
    std::ranges::transform(signal, chirp_, signal.begin(), turned);
    signal.resize(padded_);
    butterflies(signal);
    std::ranges::transform(signal, filter_, signal.begin(),
                           [](Complex a, Complex b) { return std::conj(turned(a, b)); });
    butterflies(signal);
    signal.resize(length_);
    std::ranges::transform(signal, chirp_, signal.begin(),
                           [](Complex a, Complex b) { return turned(std::conj(a), b); });
  }

 private:
  void butterflies(Signal& signal) const {
    for (std::size_t index = 1, mirror = 0; index < padded_; ++index) {
      std::size_t bit = padded_ / 2;
      for (; (mirror & bit) != 0; bit /= 2) mirror ^= bit;
      mirror |= bit;
      if (index < mirror) std::swap(signal[index], signal[mirror]);
    }
    for (std::size_t half = 1, step = padded_ / 2; half < padded_; half *= 2, step /= 2) {
      for (std::size_t start = 0; start < padded_; start += 2 * half) {
        for (std::size_t at = 0; at < half; ++at) {
          const Complex even = signal[start + at],
                        odd = turned(signal[start + at + half], roots_[at * step]);
          signal[start + at] = even + odd;
          signal[start + at + half] = even - odd;
        }
      }
    }
  }

  std::size_t length_, padded_;
  Signal roots_, chirp_, filter_;
};

void fourier(KernelCall& call) {
  const Shape shape = call.resultShape();
  const TensorData data = castTo(call.input(0), DType::Float64, call.context);
  const std::size_t axis =
      repr::transformedAxis(call.has(2) ? call.input(2).intAt(0) : -2, shape.size());
  const bool isInverse = call.op.getInt("inverse") != 0,
             isMirrored = isInverse && call.op.getInt("onesided") != 0;
  const std::int64_t partsIn = data.shape().back(), partsOut = shape.back();
  const Lanes in({data.shape().begin(), data.shape().end() - 1}, axis),
      out({shape.begin(), shape.end() - 1}, axis);
  const std::int64_t length = call.has(1) ? call.input(1).intAt(0) : isInverse ? out.size : in.size;
  const std::int64_t given = std::min(in.size, isMirrored ? length / 2 + 1 : length);
  TensorData result = call.context.allocate(DType::Float64, shape);
  const FourierPlan plan(static_cast<std::size_t>(result.size() == 0 ? 1 : length));
  // The inverse is the transform of the conjugates, conjugated.
  const double sign = isInverse ? -1 : 1, scale = isInverse ? 1 / static_cast<double>(length) : 1;
  call.parallelFor(in.count(), 1 + (1 << 12) / length, [&](std::int64_t begin, std::int64_t end) {
    Signal signal;
    for (std::int64_t lane = begin; lane < end; ++lane) {
      signal.assign(static_cast<std::size_t>(length), 0);
      for (std::int64_t at = 0; at < given; ++at) {
        const double* from =
            data.values<double>().data() + (in.start(lane) + at * in.inner) * partsIn;
        signal[at] = {from[0], partsIn == 2 ? sign * from[1] : 0};
        if (isMirrored && at > 0) signal[length - at] = std::conj(signal[at]);
      }
      plan.transform(signal);
      for (std::int64_t at = 0; at < out.size; ++at) {
        double* to =
            result.mutableValues<double>().data() + (out.start(lane) + at * out.inner) * partsOut;
        to[0] = scale * signal[at].real();
        // These bins of a real signal are real, and a rounding would decide the sign of their
        // phase.
        if (partsOut == 2)
          to[1] = partsIn == 1 && 2 * at % length == 0 ? 0 : sign * scale * signal[at].imag();
      }
    }
  });
  call.results[0].tensor = castTo(result, call.input(0).dtype(), call.context);
}

}  // namespace

void addFourier(KernelTable& table) { table["DFT"] = fourier; }

}  // namespace nom::kernels
