// The helpers for convolutions, pools and Resize.
#include "nomnigraph/Internal/Windows.h"

#include <algorithm>

#include "HelperTable.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Opsets.h"

namespace nom::autodiff {
namespace {

using namespace repr;

/// Windows over an image, one for each position of a grid. The grid is the result of a convolution
/// or a pool, and the input of a transposed convolution.
class Geometry {
 public:
  Geometry(Builder& e, const Forward& f)
      : e_(e), op_(*f.op), isTransposed_(op_.getName() == "ConvTranspose") {
    image_ = isTransposed_ ? f.result : f.operands[0];
    grid_ = isTransposed_ ? f.operands[0] : f.result;
    isPool_ = !op_.hasAttribute("group");
    count_ = isPool_ ? std::ssize(op_.getInts("kernel_shape")) : rankOf(f.operands[1]) - 2;
    const auto count = static_cast<std::size_t>(count_);
    const std::vector<WindowAxis> axes = windowAxes(op_, count);
    const Ints extra = windowList(op_, "output_padding", count, 0);
    isImplied_ = op_.getString("auto_pad").starts_with("SAME") || op_.hasAttribute("output_shape");
    pads_.resize(2 * count);
    for (std::size_t at = 0; at < count; ++at) {
      const auto axis = static_cast<std::int64_t>(at) + 2;
      strides_.push_back(axes[at].stride);
      dilations_.push_back(axes[at].dilation);
      pads_[at] = axes[at].before;
      pads_[count + at] = axes[at].after;
      hasWholeStepExtra_ = hasWholeStepExtra_ || extra[at] >= axes[at].stride;
      kernel_.push_back(isPool_ ? e.ints({op_.getInts("kernel_shape")[at]})
                                : e.extent(f.operands[1], axis));
      covered_.push_back(e.add(reach(e.extent(grid_, axis), axes[at].stride, 0),
                               reach(kernel_.back(), axes[at].dilation, 1)));
      before_.push_back(isImplied_ ? impliedPadding(at, extra[at]) : e.ints({axes[at].before}));
    }
  }

  bool isTransposed() const { return isTransposed_; }
  bool isPadded() const { return isImplied_ || std::ranges::count(pads_, 0) < 2 * count_; }

  /// From an image to the grid, as a convolution goes.
  NodeRef gather(NodeRef image, NodeRef weights) {
    Attributes attributes = stepsAnd(strides_, dilations_);
    image = padded(image, attributes);
    return e_.op("Conv", {image, weights}, attributes);
  }

  /// From the grid to an image, as a transposed convolution goes.
  NodeRef spread(NodeRef grid, NodeRef weights) {
    Attributes attributes = stepsAnd(strides_, dilations_);
    // No window reaches the last few pixels. If that number is known, it is all one operator.
    Nodes after;
    Ints unreached;
    for (std::size_t at = 0; at < before_.size(); ++at) {
      after.push_back(e_.op("Neg", {paddingAfter(at)}));
      const TensorData* known = nn::getConstant(after.back());
      const std::int64_t count = known               ? known->intAt(0) + pads_[before_.size() + at]
                                 : strides_[at] == 1 ? 0
                                                     : -1;
      if (count >= 0 && count < strides_[at]) unreached.push_back(count);
    }
    // A ConvTranspose cannot give an empty image, which a Pad can.
    if (!isImplied_ && unreached.size() == before_.size() && !mayCoverOnlyPadding()) {
      attributes.push_back({"pads", pads_});
      attributes.push_back({"output_padding", unreached});
      return e_.op("ConvTranspose", {grid, weights}, attributes);
    }
    Nodes before;
    for (const NodeRef each : before_) before.push_back(e_.op("Neg", {each}));
    return pad(e_.op("ConvTranspose", {grid, weights}, attributes), before, after);
  }

  /// The weights' gradient is a convolution too: batch and channels change places, the grid is the
  /// kernel, and strides and dilations change places.
  NodeRef correlate(NodeRef image, NodeRef grid) {
    Ints swapped = axisRange(0, count_ + 2);
    std::swap(swapped[0], swapped[1]);
    Attributes attributes = stepsAnd(dilations_, strides_);
    image = padded(image, attributes);
    if (const std::int64_t groups = op_.getInt("group"); groups == 1) {
      image = e_.transpose(image, swapped);
    } else {
      const NodeRef batch = e_.extent(image, 0), many = e_.ints({groups});
      const NodeRef each = e_.div(e_.extent(image, 1), many), pixels = pixelsOf(image);
      Ints order = axisRange(0, count_ + 3);
      std::swap(order[0], order[2]);
      image = e_.transpose(e_.reshape(image, e_.concat({batch, many, each, pixels})), order);
      image = e_.reshape(image, e_.concat({each, e_.mul(many, batch), pixels}));
    }
    const NodeRef taps = e_.op("Conv", {image, e_.transpose(grid, swapped)}, attributes);
    return e_.transpose(e_.slice(taps, e_.ints(Ints(before_.size(), 0)), e_.concat(kernel_),
                                 axisRange(2, count_ + 2)),
                        swapped);
  }

  NodeRef pixelsOf(NodeRef x) {
    return e_.op("Gather", {e_.shape(x), e_.ints(axisRange(2, count_ + 2))});
  }

  /// The image with just the pixels that the windows cover.
  NodeRef covered(NodeRef image) {
    Nodes after;
    for (std::size_t at = 0; at < before_.size(); ++at) after.push_back(paddingAfter(at));
    return pad(image, before_, after);
  }

  Attributes steps() const { return stepsAnd(strides_, dilations_); }

 private:
  bool mayCoverOnlyPadding() const {
    const Type& image = nn::getType(image_);
    for (std::size_t at = 0; at < kernel_.size(); ++at) {
      const Dim size = image.hasRank() ? image.dims()[at + 2] : Dim();
      const TensorData* taps = nn::getConstant(kernel_[at]);
      const std::int64_t span = taps ? (taps->intAt(0) - 1) * dilations_[at] + 1 : 1;
      if (!(size - 1).isNonNegative() && pads_[at] + pads_[kernel_.size() + at] >= span)
        return true;
    }
    return false;
  }

  /// (count - 1) * step + last.
  NodeRef reach(NodeRef count, std::int64_t step, std::int64_t last) {
    return e_.add(e_.mul(count, e_.ints({step})), e_.ints({last - step}));
  }

  NodeRef imageExtent(std::size_t at) {
    return e_.extent(image_, static_cast<std::int64_t>(at) + 2);
  }
  NodeRef paddingAfter(std::size_t at) {
    return e_.sub(e_.sub(covered_[at], before_[at]), imageExtent(at));
  }

  /// As the kernels work it out, with the habits of ONNX Runtime.
  NodeRef impliedPadding(std::size_t at, std::int64_t extra) {
    const NodeRef size = imageExtent(at), zero = e_.ints({0}), one = e_.ints({1});
    NodeRef total = e_.add(e_.sub(covered_[at], size), e_.ints({extra}));
    if (!isPool_) total = ifLess(e_, total, zero, isTransposed_ ? zero : e_.add(total, one), total);
    if (op_.getString("auto_pad") != "SAME_UPPER") total = e_.add(total, one);
    return e_.div(total, e_.ints({2}));
  }

  Attributes stepsAnd(const Ints& strides, const Ints& dilations) const {
    return {{"strides", strides},
            {"dilations", dilations},
            {"group", isPool_ ? 1 : op_.getInt("group")}};
  }

  NodeRef pad(NodeRef image, const Nodes& before, const Nodes& after) {
    const NodeRef none = e_.ints({0, 0});
    return e_.op("Pad", {image, e_.concat({none, e_.concat(before), none, e_.concat(after)})});
  }

  /// Leaves the padding to the convolution with these attributes, where that can do it.
  NodeRef padded(NodeRef image, Attributes& attributes) {
    if (isImplied_ || hasWholeStepExtra_) return covered(image);
    attributes.push_back({"pads", pads_});
    return image;
  }

  Builder& e_;
  const NeuralNetOperator& op_;
  bool isTransposed_, isPool_ = false, isImplied_ = false, hasWholeStepExtra_ = false;
  NodeRef image_, grid_;
  std::int64_t count_ = 0;
  Ints strides_, dilations_, pads_;
  /// Extents, for each axis: of a window, of what all windows cover, and of the first padding.
  Nodes kernel_, covered_, before_;
};

NodeRef convInput(Builder& e, NodeRef gradient, const Forward& f) {
  Geometry geometry(e, f);
  return geometry.isTransposed() ? geometry.gather(gradient, f.operands[1])
                                 : geometry.spread(gradient, f.operands[1]);
}

NodeRef convWeights(Builder& e, NodeRef gradient, const Forward& f) {
  Geometry geometry(e, f);
  return geometry.isTransposed() ? geometry.correlate(gradient, f.operands[0])
                                 : geometry.correlate(f.operands[0], gradient);
}

NodeRef convBias(Builder& e, NodeRef gradient, const Forward& f) {
  Ints axes = axisRange(1, rankOf(f.operands[1]));
  axes.front() = 0;
  return e.op("ReduceSum", {gradient, e.ints(axes)}, {{"keepdims", 0}});
}

/// With `ceil_mode`, no window starts beyond the image. Before opset 22 ONNX's shape inference
/// counts one that does, and so takes the pool's result and its gradient for tensors that do not
/// fit.
void needAgreedSize(Builder& e, const Forward& f) {
  const Type& type = nn::getType(f.operands[0]);
  if (f.op->getInt("ceil_mode") == 0 || !type.hasRank() || type.rank() < 3) return;
  const Ints kernel = windowList(*f.op, "kernel_shape", type.rank() - 2, 1);
  for (std::size_t at = 0; const WindowAxis& axis : windowAxes(*f.op, kernel.size())) {
    const std::int64_t span = (kernel[at] - 1) * axis.dilation + 1;
    const std::optional<std::int64_t> size = type.dims()[2 + at++].constant();
    if (!size) continue;
    const std::int64_t room = axis.before + *size + axis.after - span;
    if ((room + axis.stride - 1) / axis.stride * axis.stride >= axis.before + *size)
      requireOpset("a pool whose last window would start beyond the image", 22, e.module().opset);
  }
}

NodeRef unpoolAverage(Builder& e, NodeRef gradient, const Forward& f) {
  needAgreedSize(e, f);
  Geometry geometry(e, f);
  const NodeRef x = f.operands[0], one = e.number(1, x), single = e.ints({1, 1});
  const Ints& kernel = f.op->getInts("kernel_shape");
  const NodeRef box = e.op("Expand", {one, e.concat({single, e.ints(kernel)})});
  NodeRef share = e.number(1 / static_cast<double>(elementCount(kernel)), x);
  if (f.op->getInt("ceil_mode") != 0 ||
      (geometry.isPadded() && f.op->getInt("count_include_pad") == 0)) {
    // What each window divides by shows in the mean and the sum of an image of ones.
    const NodeRef ones = e.op("Expand", {one, e.concat({single, geometry.pixelsOf(x)})});
    const NodeRef sums = e.op("Conv", {geometry.covered(ones), box}, geometry.steps());
    share = e.div(e.op("AveragePool", {ones}, f.op->getAttributes()), e.op("Max", {sums, one}));
  }
  const NodeRef planes =
      e.concat({e.mul(e.extent(x, 0), e.extent(x, 1)), e.ints({1}), geometry.pixelsOf(f.result)});
  return e.reshape(geometry.spread(e.reshape(e.mul(gradient, share), planes), box), e.shape(x));
}

NodeRef unpoolMax(Builder& e, NodeRef gradient, const Forward& f) {
  needAgreedSize(e, f);
  const NodeRef x = f.operands[0];
  Attributes attributes = f.op->getAttributes();
  std::erase_if(attributes, [](const Attribute& each) { return each.name == "storage_order"; });
  // In a window with nothing above the lowest number, ONNX Runtime names a place outside it.
  const double lowest = dtypeOf(x) == DType::Float64 ? -0x1.ffffffffffffep1023 : -0x1.fffffcp127;
  const NodeRef lifted = e.cast(x, isHalf(dtypeOf(x)) ? DType::Float32 : dtypeOf(x));
  const NodeRef winners =
      e.ops(2, "MaxPool", {e.op("Max", {lifted, e.number(lowest, lifted)})}, attributes)[1];
  return e.reshape(scatterAdd(e, e.count(x), e.flat(winners), e.flat(gradient), 0), e.shape(x));
}

/// A Resize is a matrix along each axis, and resizing the identity gives that matrix. So every mode
/// is undone as the runtime at hand does it.
class Resampling {
 public:
  Resampling(Builder& e, const Forward& f)
      : e_(e), f_(f), x_(f.operands[0]), listed_(listedAxes(*f.op, nn::getType(x_).rank())) {
    const auto sizes = f.has(3) ? elementsOf(f.operands[3]) : Dims();
    hasSizes_ = !sizes || !sizes->empty();
    crops_ = f.op->getString("coordinate_transformation_mode") == "tf_crop_and_resize";
    const bool hasPolicy = hasSizes_ && f.op->getString("keep_aspect_ratio_policy") != "stretch";
    if (hasPolicy && crops_) fail("a crop that keeps the aspect ratio has no built-in gradient");
    // A single axis gets the size that it is given.
    keepsRatio_ = hasPolicy && listed_.size() > 1;
    attributes_ = f.op->getAttributes();
    std::erase_if(attributes_, [&](const Attribute& each) {
      return each.name == "axes" || each.name == "extrapolation_value" ||
             (each.name == "keep_aspect_ratio_policy" && !keepsRatio_);
    });
  }

  NodeRef undo(NodeRef gradient) {
    for (std::size_t place = 0; place < listed_.size(); ++place) {
      if (!keepsRatio_ && stays(place)) continue;
      const NodeRef matrix = keepsRatio_ ? matrixInCompany(place) : matrixAlone(place);
      Ints order = axisRange(0, rankOf(x_));
      std::swap(order[listed_[place]], order.back());
      gradient = e_.transpose(
          e_.op("MatMul", {e_.transpose(gradient, order), e_.transpose(matrix, {1, 0})}), order);
    }
    return gradient;
  }

 private:
  std::int64_t axisAt(std::size_t place) const { return static_cast<std::int64_t>(listed_[place]); }
  NodeRef floats(const std::vector<float>& values) { return e_.constant(TensorData::of(values)); }
  NodeRef itemOf(std::size_t operand, std::size_t place) {
    return e_.cast(
        e_.op("Gather", {f_.operands[operand], e_.ints({static_cast<std::int64_t>(place)})}),
        DType::Float32);
  }

  bool stays(std::size_t place) const {
    if (hasSizes_)
      return nn::getType(x_).dims()[listed_[place]] ==
             nn::getType(f_.result).dims()[listed_[place]];
    const TensorData* scales = nn::getConstant(f_.operands[2]);
    return scales && scales->doubleAt(static_cast<std::int64_t>(place)) == 1;
  }

  NodeRef identity(NodeRef size) {
    const NodeRef all = e_.positions(size);
    return e_.cast(e_.op("Equal", {e_.unsqueeze(all, {1}), all}), dtypeOf(x_));
  }

  /// From a batch of images of one row, since runtimes resize nothing but images in every mode.
  NodeRef matrixAlone(std::size_t place) {
    const NodeRef size = e_.extent(x_, axisAt(place));
    Nodes operands{e_.unsqueeze(identity(size), {1, 2}), floats({}), floats({})};
    if (crops_) {
      operands[1] = e_.concat({floats({0, 0, 0}), itemOf(1, place), floats({1, 1, 1}),
                               itemOf(1, listed_.size() + place)});
    }
    if (hasSizes_) {
      if (e_.module().opset >= 13) operands[2] = e_.absent();
      operands.push_back(e_.concat({size, e_.ints({1, 1}), e_.extent(f_.result, axisAt(place))}));
    } else {
      // Nothing is resampled if no size changes, so the row is doubled just if one does.
      const NodeRef change =
          e_.op("ReduceSum", {e_.op("Abs", {e_.sub(e_.shape(x_), e_.shape(f_.result))})});
      const NodeRef rows = ifLess(e_, e_.ints({0}), change, floats({2}), floats({1}));
      operands[2] = e_.concat({floats({1, 1}), rows, itemOf(2, place)});
    }
    return firstAlong(e_.op("Resize", operands, attributes_), {1, 2});
  }

  /// The scale depends on all the axes that are resized, so the probe has them all.
  NodeRef matrixInCompany(std::size_t place) {
    const NodeRef size = e_.extent(x_, axisAt(place));
    Nodes sizes{size, e_.ints({1})};
    Ints others{1};
    for (std::size_t each = 0; each < listed_.size(); ++each) {
      if (each != place) others.push_back(std::ssize(sizes));
      sizes.push_back(e_.extent(x_, axisAt(each)));
    }
    const NodeRef probe = e_.op("Expand", {e_.unsqueeze(identity(size), others), e_.concat(sizes)});
    Attributes attributes = attributes_;
    attributes.push_back({"axes", axisRange(2, std::ssize(sizes))});
    const NodeRef none = e_.absent();
    return firstAlong(e_.op("Resize", {probe, none, none, f_.operands[3]}, attributes), others);
  }

  /// A sum, since an axis may have become empty.
  NodeRef firstAlong(NodeRef x, const Ints& axes) {
    const NodeRef first =
        e_.slice(x, e_.ints(Ints(axes.size(), 0)), e_.ints(Ints(axes.size(), 1)), axes);
    return e_.op("ReduceSum", {first, e_.ints(axes)}, {{"keepdims", 0}});
  }

  Builder& e_;
  const Forward& f_;
  NodeRef x_;
  std::vector<std::size_t> listed_;
  bool hasSizes_ = false, crops_ = false, keepsRatio_ = false;
  Attributes attributes_;
};

}  // namespace

void addWindowHelpers(HelperTable& table) {
  table.add("ConvInput", "Conv", convInput);
  table.add("ConvWeights", "Conv", convWeights);
  table.add("ConvBias", "Conv", convBias);
  table.add("UnpoolAverage", "AveragePool", unpoolAverage);
  table.add("UnpoolMax", "MaxPool", unpoolMax);
  table.add("Unresize", "Resize", [](Builder& e, NodeRef gradient, const Forward& f) {
    return Resampling(e, f).undo(gradient);
  });
}

}  // namespace nom::autodiff
