// The loops take A without a sign and B with one. Flipping the top bit of an element and of its
// zero point changes the type and keeps their difference. The zero points are taken off afterwards:
//
//   sum (a - za) (b - zb)  =  sum a b  -  za sum b  -  zb (sum a - depth za)
#include "dense/Integers.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>

#include "Products.h"
#include "Strides.h"
#include "dense/IntegerLoops.h"
#include "dense/Steps.h"
#include "nomnigraph/Representations/Queries.h"
#include "plain/Kernels.h"

namespace nom::kernels::dense {

struct PackedIntegers {
  /// [matrix, panel, quad, column of the panel, 4], filled up with zeros.
  TensorData panels;
  /// The sum of each column, as [matrix, panel, column of the panel].
  TensorData sums;
};

namespace {

const std::uint8_t* bytesIn(const TensorData& tensor) {
  return reinterpret_cast<const std::uint8_t*>(tensor.bytes().data());
}

/// NOM_CPU picks among these loops as it does among the engines.
const IntegerLoop& chosenLoop() {
  const char* wanted = std::getenv("NOM_CPU");
  const auto found = std::ranges::find(integerLoops(), wanted ? wanted : "", &IntegerLoop::name);
  return found == integerLoops().end() ? integerLoops().front() : *found;
}

/// Interleaves four rows of a whole panel, and adds them to the sums.
void packQuad(std::int8_t* __restrict to, std::uint32_t* __restrict sums,
              const std::array<const std::uint8_t*, 4>& rows, std::uint8_t flip) {
  const std::uint8_t *a = rows[0], *b = rows[1], *c = rows[2], *d = rows[3];
  const auto flipped = [flip](std::uint8_t each) { return static_cast<std::int8_t>(each ^ flip); };
  for (Index column = 0; column < kIntegerPanel; ++column) {
    const std::array four{flipped(a[column]), flipped(b[column]), flipped(c[column]),
                          flipped(d[column])};
    for (Index at = 0; at < 4; ++at) to[column * 4 + at] = four[at];
    sums[column] += static_cast<std::uint32_t>(
        static_cast<std::int16_t>(four[0] + four[1] + four[2] + four[3]));
  }
}

PackedIntegers packIntegers(const TensorData& b, Index depth, Index columns,
                            const Context& context) {
  const Index matrices = b.size() / (depth * columns), panels = ceilDiv(columns, kIntegerPanel),
              quads = ceilDiv(depth, 4);
  const std::uint8_t flip = b.dtype() == DType::UInt8 ? 0x80 : 0;
  PackedIntegers packed{context.allocate(DType::Int8, {matrices, panels, quads, kIntegerPanel, 4}),
                        context.allocate(DType::UInt32, {matrices, panels, kIntegerPanel})};
  forEachTask(matrices * panels, depth * kIntegerPanel * 4, context, [&](Index task) {
    const Index first = task % panels * kIntegerPanel,
                width = std::min(kIntegerPanel, columns - first);
    std::uint32_t* sums = packed.sums.mutableValues<std::uint32_t>().data() + task * kIntegerPanel;
    std::int8_t* to =
        packed.panels.mutableValues<std::int8_t>().data() + task * quads * kIntegerPanel * 4;
    std::fill_n(sums, kIntegerPanel, 0);
    std::array<std::array<std::uint8_t, kIntegerPanel>, 4> edges{};
    for (Index quad = 0; quad < quads; ++quad, to += kIntegerPanel * 4) {
      std::array<const std::uint8_t*, 4> rows{};
      for (Index at = 0, row = quad * 4; at < 4; ++at, ++row) {
        rows[at] =
            row < depth ? bytesIn(b) + (task / panels * depth + row) * columns + first : nullptr;
        if (rows[at] && width == kIntegerPanel) continue;
        edges[at].fill(flip);
        if (rows[at]) std::copy_n(rows[at], width, edges[at].data());
        rows[at] = edges[at].data();
      }
      packQuad(to, sums, rows, flip);
    }
  });
  return packed;
}

/// One for each row, or each column, of each of the factor's matrices, in the type of the loops.
std::vector<std::uint32_t> zeroPointsOf(const IntegerFactor& factor, bool byRows,
                                        const Context& context) {
  Shape shape = factor.elements.shape();
  shape[byRows || shape.size() == 1 ? shape.size() - 1 : shape.size() - 2] = 1;
  const int shift = factor.elements.dtype() == (byRows ? DType::UInt8 : DType::Int8) ? 0
                    : byRows                                                         ? 128
                                                                                     : -128;
  TensorData given = factor.zeroPoints;
  std::vector<std::uint32_t> all(
      static_cast<std::size_t>(elementCount(shape)),
      static_cast<std::uint32_t>(shift + (given.size() == 1 ? given.intAt(0) : 0)));
  if (given.size() <= 1) return all;
  if (byRows && given.rank() == 1) given = given.reshaped({given.size(), 1});
  const TensorData each = castTo(broadcastTo(given, shape, context), DType::UInt32, context);
  std::ranges::transform(all, each.values<std::uint32_t>(), all.begin(), std::plus<>());
  return all;
}

void runIntegerProduct(KernelCall& call, const PackedIntegers* packed) {
  const Shape shape = call.resultShape();
  const auto factor = [&](std::size_t index) {
    return IntegerFactor{call.input(index),
                         call.has(index + 2) ? call.input(index + 2) : TensorData()};
  };
  call.results[0].tensor = integerProduct(factor(0), factor(1), packed, shape, call.context);
}

}  // namespace

TensorData integerProduct(const IntegerFactor& a, const IntegerFactor& b,
                          const PackedIntegers* packed, const Shape& shape,
                          const Context& context) {
  TensorData c = context.allocate(DType::Int32, shape);
  const Products p(a.elements.shape(), b.elements.shape());
  if (c.size() == 0 || p.k == 0) {
    std::ranges::fill(c.mutableValues<std::int32_t>(), 0);
    return c;
  }
  const PackedIntegers weights = packed ? *packed : packIntegers(b.elements, p.k, p.n, context);
  const std::vector<std::uint32_t> aZeros = zeroPointsOf(a, true, context),
                                   bZeros = zeroPointsOf(b, false, context);
  const Index quads = ceilDiv(p.k, 4), panels = ceilDiv(p.n, kIntegerPanel);

  const std::uint8_t flip = a.elements.dtype() == DType::Int8 ? 0x80 : 0;
  const bool copies = flip != 0 || p.k % 4 != 0,
             sumsRows = std::ranges::count(bZeros, 0U) < std::ssize(bZeros);
  TensorData rows =
      copies ? context.allocate(DType::UInt8, {std::ssize(aZeros), quads * 4}) : a.elements;
  std::vector<std::uint32_t> rests(aZeros.size());
  forEachTask(copies || sumsRows ? std::ssize(aZeros) : 0, p.k, context, [&](Index row) {
    const std::uint8_t *from = bytesIn(a.elements) + row * p.k,
                       *own = bytesIn(rows) + row * quads * 4;
    if (copies) {
      std::uint8_t* to = rows.mutableValues<std::uint8_t>().data() + row * quads * 4;
      std::fill(
          std::transform(from, from + p.k, to, [flip](std::uint8_t each) { return each ^ flip; }),
          to + quads * 4, 0);
    }
    rests[row] =
        std::accumulate(own, own + p.k, 0U - static_cast<std::uint32_t>(p.k) * aZeros[row]);
  });

  // A band of rows stays in the cache while it meets one panel after the other.
  constexpr Index kBand = 16 * kIntegerRows;
  const Index bands = ceilDiv(p.m, kBand);
  const IntegerLoop& loop = chosenLoop();
  forEachTask(
      p.count * bands * panels, std::min(p.m, kBand) * quads * kIntegerPanel, context,
      [&](Index task) {
        const Index product = task / (bands * panels), panel = task % panels,
                    top = task / panels % bands * kBand;
        const Index matrix = p.offsetOfB(product) / (p.k * p.n), first = p.offsetOfA(product) / p.k,
                    left = panel * kIntegerPanel;
        IntegerTile tile{.panel = weights.panels.values<std::int8_t>().data() +
                                  (matrix * panels + panel) * quads * kIntegerPanel * 4,
                         .quads = quads,
                         .ofColumns = {weights.sums.values<std::uint32_t>().data() +
                                           (matrix * panels + panel) * kIntegerPanel,
                                       bZeros.data() + matrix * p.n + left},
                         .columns = std::min(kIntegerPanel, p.n - left),
                         .step = p.n};
        std::int32_t* to = c.mutableValues<std::int32_t>().data() + product * p.m * p.n + left;
        for (Index row = top, end = std::min(top + kBand, p.m); row < end; row += kIntegerRows) {
          tile.a = bytesIn(rows) + (first + row) * quads * 4;
          tile.rows = std::min(kIntegerRows, end - row);
          tile.ofRows = {aZeros.data() + first + row, rests.data() + first + row};
          tile.c = to + row * p.n;
          loop.multiply(tile);
        }
      });
  return c;
}

Backend::Step integerProductStep(repr::NodeRef op) {
  const TensorData* b = repr::nn::getConstant(repr::nn::getInput(op, 1));
  if (!b || b->rank() < 2 || b->size() == 0 || bitsOf(b->dtype()) != 8) return nullptr;
  return
      [packed = packIntegers(*b, b->shape().end()[-2], b->shape().back(), {})](KernelCall& call) {
        runIntegerProduct(call, &packed);
        return true;
      };
}

}  // namespace nom::kernels::dense

void nom::kernels::addIntegerProducts(KernelTable& table) {
  table["MatMulInteger"] = [](KernelCall& call) { dense::runIntegerProduct(call, nullptr); };
}
