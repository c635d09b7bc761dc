// Reading a batch of images at computed places.
#pragma once

#include "Bodies.h"

namespace nom::repr::rows {

/// For each place: a whole position along one axis, which may lie outside, and its weight.
struct Tap {
  Val position, weight;
};
using Taps = std::vector<Tap>;

/// A coordinate as an int64. One that is far outside any image stays so.
Val wholePosition(Val coordinate);
/// The two neighbours of each coordinate.
Taps linearTaps(Val coordinate);

class Pixels {
 public:
  /// `images` is [batch, channels, ...].
  explicit Pixels(Val images);

  /// All channels of the pixels at these positions, one for each axis, in the images numbered
  /// `image`. They come as a last axis, and are zeros for a pixel that is outside.
  Val at(Val image, const std::vector<Val>& positions) const;
  /// For each way to choose one tap of each axis: those pixels, times the weights.
  std::vector<Val> weighted(Val image, const std::vector<Taps>& axes) const;
  Val interpolated(Val image, const std::vector<Taps>& axes) const;

 private:
  std::vector<NodeRef> sizes_;
  /// A row for each pixel, and then one of zeros.
  Val table_;
};

}  // namespace nom::repr::rows
