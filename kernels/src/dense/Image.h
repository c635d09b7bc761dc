// Images as the dense kernels read them: with the channels last.
#pragma once

#include <optional>
#include <vector>

#include "Grid.h"

namespace nom::kernels::dense {

/// The first operand of a dense form.
struct Source {
  explicit Source(const KernelCall& call);

  const TensorData& tensor;
  /// In ONNX's order, however the elements lie: items, channels, and the image's axes.
  Shape shape, strides;
};

/// Windows along one axis. Tap `t` of window `w` reads `start + w * stride + t * tapStep`.
struct Sweep {
  Index windows = 0, start = 0, stride = 1, taps = 0, tapStep = 1;
  /// Window `w` gives the result at `firstResult + w * resultStep`.
  Index firstResult = 0, resultStep = 1;
};
using Sweeps = std::vector<Sweep>;

/// Whether all taps of some window miss an axis of this size.
bool hasEmptyWindow(const Sweep& sweep, Index size);

class Image {
 public:
  /// An image that needs no change is not copied. With a `depth`, the channels are groups of that
  /// many, and a pixel has the first of each group, then the second of each, and so on.
  Image(const Source& source, const Context& context, Index depth = 1);
  /// With zeros around it, wherever the sweeps read. Nothing if those would dwarf both the image
  /// and the result.
  static std::optional<Image> padded(const Source& source, std::span<const Sweeps> all,
                                     Index resultSize, const Context& context, Index groups = 1);

  /// The first element of the image proper, from which all offsets count.
  const float* origin() const { return floatsOf(tensor_) + origin_; }
  Index channels() const { return tensor_.shape().back(); }
  Index depth() const { return depth_; }
  /// Of a padded image: from the channels of one group to those of the next.
  Index groupStep() const { return groupStep_; }
  Index size(std::size_t axis) const { return tensor_.shape()[axis + 1]; }
  /// For the items, and then each axis.
  const Shape& strides() const { return strides_; }

  /// Where each tap of the first window is.
  std::vector<Index> taps(const Sweeps& sweeps) const;
  /// The windows of all items, and their pixels in a result with the channels last. The first is
  /// at `firstResult`.
  Grid windows(const Sweeps& sweeps, const Shape& result) const;
  static Index firstResult(const Sweeps& sweeps, const Shape& result);

 private:
  struct Order {
    /// Each of these shares of the channels is an image of its own.
    Index planes = 1;
    Index depth = 1;
  };
  Image(const Source& source, const Shape& before, const Shape& after, Order order,
        const Context& context);

  TensorData tensor_;
  Shape strides_;
  Index origin_ = 0, groupStep_ = 0, depth_;
};

/// Runs a loop over all windows of an image without padding, and leaves out the taps that miss it.
/// `line` has the result, the maps, the finish, and the weights by tap, depth, map and group.
/// A mean counts the taps that lie inside, or with `paddedEnds` those before these positions.
void sweepLines(void (*loop)(const Line&), Line line, const Image& image, const Sweeps& sweeps,
                const Shape& result, const Context& context, const Shape& paddedEnds = {});

}  // namespace nom::kernels::dense
