// Matrix products, convolutions as such products, and attention.
#include <algorithm>

#include "Attention.h"
#include "Operators.h"
#include "plain/Padding.h"

namespace nom::kernels::cuda {
namespace {

/// The elements of the columns that are unfolded at once, unless a single image has more.
constexpr std::int64_t kMostColumnElements = 1 << 26;

bool fitsBlas(const Call& call, const Products& products) {
  return Blas::serves(*call.session.device, call.dtype()) &&
         std::max({products.m, products.k, products.n}) <= INT32_MAX;
}

bool multiply(Call& call) {
  call.host.resultType();
  const Products products(call.shape(0), call.shape(1));
  if (!fitsBlas(call, products)) return false;
  const DeviceTensor& result = call.result();
  const auto count = static_cast<std::size_t>(elementCount(result.shape));
  if (count == 0 || products.k == 0) {
    call.session.device->zero(addressOf(result), count * sizeOf(result.dtype));
  } else {
    call.session.blas().multiply(products, result.dtype, call.input(0), call.input(1),
                                 addressOf(result));
  }
  return true;
}

/// Calls `work(first, count, columns)` for as many images at a time as the columns have room for.
template <typename Work>
void inBatches(Call& call, std::int64_t perImage, const Work& work) {
  const std::int64_t images = call.shape()[0],
                     most = std::clamp<std::int64_t>(kMostColumnElements / perImage, 1, images);
  const Address columns = call.scratch(call.dtype(), {most, perImage});
  for (std::int64_t first = 0; first < images; first += most)
    work(first, std::min(most, images - first), columns);
}

bool convolve(Call& call) {
  const DeviceTensor& result = call.result();
  if (elementCount(result.shape) == 0) return true;
  const Shape kernel = imageOf(call.shape(1));
  const std::optional<Sliding> sliding =
      slidingOf(imageOf(call.shape()), kernel, imageOf(result.shape),
                paddedAxes(call.op, call.shape(), kernel));
  if (!sliding || elementCount(call.shape()) == 0) return false;
  const DType type = result.dtype;
  const std::int64_t groups = call.op.getInt("group"), channels = call.shape()[1],
                     maps = result.shape[1];
  const std::int64_t depth = channels / groups * sliding->taps, windows = sliding->windows;
  const Address x = call.input(0), w = call.input(1), y = addressOf(result);
  // The products of a depthwise convolution would be single rows.
  constexpr std::int64_t kFewestRows = 4, kLongestSum = 256;
  if (maps / groups < kFewestRows && depth <= kLongestSum) {
    call.launch({type}, ConvolveArguments{elementCount(result.shape), maps, maps / groups,
                                          channels / groups, x, y, w, call.input(2), *sliding});
    return true;
  }
  const auto productsOf = [&](std::int64_t images) {
    return Products({groups, maps / groups, depth}, {images, groups, depth, windows});
  };
  if (!fitsBlas(call, productsOf(1))) return false;
  const auto isPointwise = [](const Sliding::Axis& axis) {
    return axis.taps == 1 && axis.stride == 1 && axis.before == 0 && axis.grid == axis.size;
  };
  if (std::ranges::all_of(sliding->axes, isPointwise)) {
    call.session.blas().multiply(productsOf(call.shape()[0]), type, w, x, y);
  } else {
    inBatches(call, groups * depth * windows,
              [&](std::int64_t first, std::int64_t count, Address columns) {
                call.launch({type},
                            UnfoldArguments{count * groups * depth * windows,
                                            advanced(x, type, first * channels * sliding->area),
                                            columns, *sliding});
                call.session.blas().multiply(productsOf(count), type, w, columns,
                                             advanced(y, type, first * maps * windows));
              });
  }
  if (call.has(2))
    call.launch({type},
                AddBiasArguments{elementCount(result.shape), maps, windows, y, call.input(2)});
  return true;
}

bool convolveTransposed(Call& call) {
  const DeviceTensor& result = call.result();
  if (elementCount(result.shape) == 0) return true;
  const Shape grid = imageOf(call.shape()), kernel = imageOf(call.shape(1)),
              image = imageOf(result.shape);
  const std::optional<Sliding> sliding =
      slidingOf(image, kernel, grid, transposedAxes(call.op, grid, kernel, image));
  if (!sliding || elementCount(call.shape()) == 0) return false;
  const DType type = result.dtype;
  const std::int64_t groups = call.op.getInt("group"), channels = call.shape()[1],
                     maps = result.shape[1];
  const std::int64_t rows = maps / groups * sliding->taps, depth = channels / groups,
                     windows = sliding->windows;
  const Shape turned{groups, rows, depth};
  const auto productsOf = [&](std::int64_t images) {
    return Products(turned, {images, groups, depth, windows});
  };
  if (!fitsBlas(call, productsOf(1))) return false;
  const Address w = call.scratch(type, turned);
  call.copy(type, turned, {call.input(1), {rows * depth, 1, rows}}, dense(w, turned));
  inBatches(
      call, groups * rows * windows, [&](std::int64_t first, std::int64_t count, Address columns) {
        call.session.blas().multiply(productsOf(count), type, w,
                                     advanced(call.input(0), type, first * channels * windows),
                                     columns);
        call.launch({type},
                    FoldArguments{count * maps * sliding->area, maps, columns,
                                  advanced(addressOf(result), type, first * maps * sliding->area),
                                  call.input(2), *sliding});
      });
  return true;
}

/// Where all keys or all values are, and how they lie. They are joined with their cache if there is
/// one, or if a result shows them.
Address withCache(Call& call, const AttentionSizes& sizes, std::size_t operand, std::int64_t size,
                  AttentionSizes::Strides& strides) {
  const std::size_t past = operand + attention::kPastKey - attention::kK;
  const bool isShown = operand < call.host.resultCount();
  if (!isShown && !call.has(past)) return call.input(operand);
  const DType type = call.dtype();
  const Shape shape = {sizes.batch, sizes.heads / std::max(sizes.group, 1LL), sizes.keys, size};
  Strided to = dense(isShown ? addressOf(call.result(operand)) : call.scratch(type, shape), shape);
  if (call.has(past))
    call.copy(type, call.shape(past), dense(call.input(past), call.shape(past)), to);
  call.copy(type, {shape[0], shape[1], sizes.keys - sizes.past, size},
            {call.input(operand), {strides.batch, strides.head, strides.row, 1}},
            {advanced(to.start, type, sizes.past * size), to.strides});
  strides = stridesOfCache(sizes, size);
  return to.start;
}

bool attend(Call& call) {
  using namespace attention;
  std::optional<AttentionSizes> found = attentionSizesOf(call.host);
  if (!found || std::max(found->size, found->valueSize) > kLargestHead) return false;
  AttentionSizes& sizes = *found;
  const Address k = withCache(call, sizes, kK, sizes.size, sizes.k),
                v = withCache(call, sizes, kV, sizes.valueSize, sizes.v);
  call.launch(
      {call.dtype()},
      AttendArguments{sizes.batch * sizes.heads * sizes.queries * kWarpThreads, call.input(kQ), k,
                      v, addressOf(call.result()), call.input(kMask), call.input(kLengths), sizes,
                      call.has(kMask) && call.dtype(kMask) == DType::Bool});
  return true;
}

}  // namespace

void addProducts(DeviceOperators& table) {
  table["Attention"] = {attend};
  table["Conv"] = {.run = convolve, .usesBlas = true};
  table["ConvTranspose"] = {.run = convolveTransposed, .usesBlas = true};
  table["MatMul"] = {.run = multiply, .usesBlas = true};
}

}  // namespace nom::kernels::cuda
