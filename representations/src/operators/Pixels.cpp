#include "Pixels.h"

#include <algorithm>

namespace nom::repr::rows {

Val wholePosition(Val coordinate) {
  constexpr double kFar = 0x1p40;
  return cast(bounded(coordinate, coordinate.number(-kFar), coordinate.number(kFar)), DType::Int64);
}

Taps linearTaps(Val coordinate) {
  const Val below = make("Floor", coordinate), fraction = coordinate - below,
            position = wholePosition(below);
  return {{position, 1 - fraction}, {position + 1, fraction}};
}

Pixels::Pixels(Val images) : sizes_(extents(images, 2, knownRank(images))), table_(images) {
  Builder& builder = images.builder();
  Ints order = axisRange(0, rankOf(images));
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  const Val channels = extent(images, 1);
  const Val rows =
      reshape(transpose(images, order), {extent(images, 0) * volumeOf(builder, sizes_), channels});
  table_ = builder.concat({rows, filled(images.number(0), {builder.ints({1}), channels})});
}

Val Pixels::at(Val image, const std::vector<Val>& positions) const {
  const Val zero = image.number(0);
  Val row = image;
  std::optional<Val> isOutside;
  for (std::size_t axis = 0; const Val position : positions) {
    const Val size = single({image.builder(), sizes_[axis++]});
    const Val misses =
        make("Or", make("Less", position, {zero}), {make("Greater", position, {size - 1})});
    isOutside = isOutside ? make("Or", *isOutside, {misses}) : misses;
    row = row * size + choose(misses, zero, position);
  }
  return take(table_, isOutside ? choose(*isOutside, row.number(-1), row) : row);
}

std::vector<Val> Pixels::weighted(Val image, const std::vector<Taps>& axes) const {
  // The number of terms is exponential in that of the axes.
  constexpr std::size_t kMostTerms = 1024;
  std::size_t count = 1;
  for (const Taps& taps : axes) count = std::min(count * taps.size(), kMostTerms + 1);
  if (count > kMostTerms) fail("it cannot interpolate along {} axes", axes.size());
  std::vector<Val> terms;
  for (std::size_t term = 0; term < count; ++term) {
    std::vector<Val> positions;
    std::optional<Val> weight;
    for (std::size_t rest = term; const Taps& taps : axes) {
      const Tap& tap = taps[rest % taps.size()];
      rest /= taps.size();
      positions.push_back(tap.position);
      weight = weight ? *weight * tap.weight : tap.weight;
    }
    const Val pixels = at(image, positions);
    terms.push_back(weight ? pixels * unsqueeze(*weight, {-1}) : pixels);
  }
  return terms;
}

Val Pixels::interpolated(Val image, const std::vector<Taps>& axes) const {
  const std::vector<Val> terms = weighted(image, axes);
  Val sum = terms.front();
  for (const Val term : std::span(terms).subspan(1)) sum = sum + term;
  return sum;
}

}  // namespace nom::repr::rows
