// Matrix products of any type, on operands as they lie, and determinants.
#include <algorithm>
#include <cmath>

#include "Kernels.h"
#include "Products.h"
#include "dense/Loops.h"

namespace nom::kernels {
namespace {

/// `rows` by `columns` of a result whose rows, like those of `b`, are `p.n` long.
template <typename T>
void multiplyTile(const Products& p, const T* a, const T* b, T* c, std::int64_t rows,
                  std::int64_t columns) {
  if constexpr (std::is_integral_v<T>) {
    for (std::int64_t row = 0; row < rows; ++row, a += p.k, c += p.n) {
      std::fill_n(c, columns, 0);
      for (std::int64_t inner = 0; inner < p.k; ++inner) {
        for (std::int64_t column = 0; column < columns; ++column)
          c[column] += a[inner] * b[inner * p.n + column];
      }
    }
  } else {
    std::get<dense::Unpacked<T>>(dense::bestLoops().unpacked)(a, b, c, {rows, p.k, columns}, p.n);
  }
}

template <typename T>
void multiply(const Products& p, const TensorData& a, const TensorData& b, TensorData& c,
              const Context& context) {
  // Less than this many multiplications are done before another thread has woken.
  constexpr double kWorthSharing = 1 << 19;
  const double work = static_cast<double>(p.m * p.n) * static_cast<double>(p.k);
  // Each tile reads the whole of one operand again, so they are long.
  constexpr std::int64_t kLongestTile = 256;
  const bool cutsRows = p.m >= p.n;
  const std::int64_t length = cutsRows ? p.m : p.n;
  const std::int64_t tiles =
      std::clamp<std::int64_t>(static_cast<std::int64_t>(std::min(work / kWorthSharing, 1e6)), 1,
                               (length + 2 * kLongestTile - 1) / (2 * kLongestTile) * 2);
  const std::int64_t each = ((length + tiles - 1) / tiles + 15) / 16 * 16;
  const auto grain = static_cast<std::int64_t>(std::max(1.0, kWorthSharing / work));

  context.parallelFor(p.count * tiles, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t product = task / tiles, start = task % tiles * each;
      const std::int64_t size = std::min(each, length - start);
      if (size <= 0) continue;
      const std::int64_t row = cutsRows ? start : 0, column = cutsRows ? 0 : start;
      multiplyTile(p, a.values<T>().data() + p.offsetOfA(product) + row * p.k,
                   b.values<T>().data() + p.offsetOfB(product) + column,
                   c.mutableValues<T>().data() + (product * p.m + row) * p.n + column,
                   cutsRows ? size : p.m, cutsRows ? p.n : size);
    }
  });
}

/// By elimination, with the largest pivot of each column.
double determinantOf(std::span<double> matrix, std::size_t size) {
  double product = 1;
  for (std::size_t column = 0; column < size; ++column) {
    const auto row = [&](std::size_t index) {
      return matrix.subspan(index * size + column, size - column);
    };
    std::size_t best = column;
    for (std::size_t index = column + 1; index < size; ++index) {
      if (std::abs(row(index)[0]) > std::abs(row(best)[0]) || std::isnan(row(index)[0]))
        best = index;
    }
    const std::span<double> pivots = row(column);
    if (best != column) std::ranges::swap_ranges(row(best), pivots);
    product *= best == column ? pivots[0] : -pivots[0];
    for (std::size_t index = column + 1; index < size && pivots[0] != 0; ++index) {
      const double factor = row(index)[0] / pivots[0];
      std::ranges::transform(row(index), pivots, row(index).begin(),
                             [&](double own, double pivot) { return own - factor * pivot; });
    }
  }
  return product;
}

void determinant(KernelCall& call) {
  TensorData results = call.context.allocate(DType::Float64, call.resultShape());
  std::vector<double> all = call.input(0).toDoubles();
  const auto size = static_cast<std::size_t>(call.input(0).shape().back());
  for (std::size_t index = 0; double& each : results.mutableValues<double>())
    each = determinantOf(std::span(all).subspan(index++ * size * size, size * size), size);
  call.results[0].tensor = castTo(results, call.input(0).dtype(), call.context);
}

void matMul(KernelCall& call) {
  const Shape shape = call.resultShape();
  call.results[0].tensor = matrixProduct(call.input(0), call.input(1), shape, call.context);
}

}  // namespace

TensorData matrixProduct(const TensorData& left, const TensorData& right, const Shape& shape,
                         const Context& context) {
  const DType dtype = left.dtype();
  // Unsigned arithmetic wraps as signed arithmetic would.
  const DType wide = isHalf(dtype) ? DType::Float32 : isFloating(dtype) ? dtype : DType::UInt64;
  const TensorData a = castTo(left, wide, context), b = castTo(right, wide, context);
  TensorData c = context.allocate(wide, shape);
  const Products products(a.shape(), b.shape());
  if (c.size() == 0 || products.k == 0) {
    std::fill_n(c.mutableBytes(), c.bytes().size(), std::byte{0});
  } else if (wide == DType::Float32) {
    multiply<float>(products, a, b, c, context);
  } else if (wide == DType::Float64) {
    multiply<double>(products, a, b, c, context);
  } else {
    multiply<std::uint64_t>(products, a, b, c, context);
  }
  return castTo(c, dtype, context);
}

void addMatMul(KernelTable& table) {
  table["MatMul"] = matMul;
  table["Det"] = determinant;
}

}  // namespace nom::kernels
