#include "Copies.h"

#include <cstring>

#include "Strides.h"

namespace nom::kernels {
namespace {

template <typename T>
T read(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void write(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

/// Returns how many of the `count` elements it has copied.
std::int64_t copyQuads(std::byte* to, const std::byte* from, std::int64_t count,
                       std::int64_t stride) {
  std::int64_t done = 0;
  // A pair of quads ends one element after the last that is wanted, so another must follow.
  for (; stride == 2 && done + 4 < count; done += 4, from += 32) {
    write(to + done * 4,
          __builtin_shufflevector(read<Quad>(from), read<Quad>(from + 16), 0, 2, 4, 6));
  }
  for (; done + 4 <= count; done += 4, from += 16 * stride) {
    const auto at = [&](int index) { return read<std::uint32_t>(from + 4 * stride * index); };
    write(to + done * 4, Quad{at(0), at(1), at(2), at(3)});
  }
  return done;
}

template <typename T>
void copyElements(std::byte* to, const std::byte* from, std::int64_t count, std::int64_t stride) {
  constexpr std::int64_t kWidth = sizeof(T), kPerLine = 64 / kWidth;
  std::int64_t done = 0;
  if (stride == 0 && count >= kPerLine) {
    std::array<T, kPerLine> line;
    line.fill(read<T>(from));
    for (; done + kPerLine <= count; done += kPerLine) write(to + done * kWidth, line);
  } else if (kWidth == 4) {
    done = copyQuads(to, from, count, stride);
  }
  for (; done < count; ++done) write(to + done * kWidth, read<T>(from + done * stride * kWidth));
}

/// All rows are the same, so what has been written is doubled.
void repeatRow(std::byte* to, const Strided& from, std::int64_t width) {
  copyRow(to, from.start, from.columns, from.columnStep, width);
  const std::int64_t all = from.rows * from.columns * width;
  for (std::int64_t done = from.columns * width; done < all; done *= 2)
    std::memcpy(to + done, to, static_cast<std::size_t>(std::min(done, all - done)));
}

/// Each row is one element, a few times over. Its last quad runs into the next rows, which are
/// written later. Returns how many rows it has copied.
template <std::int64_t kQuads>
std::int64_t spreadQuads(std::byte* to, Strided from) {
  const std::int64_t rows = std::max<std::int64_t>(0, from.rows - 4 * kQuads / from.columns);
  for (std::int64_t row = 0; row < rows; ++row) {
    const Quad same = Quad{} + read<std::uint32_t>(from.start + row * from.rowStep * 4);
    for (std::int64_t quad = 0; quad < kQuads; ++quad)
      write(to + row * from.columns * 4 + quad * 16, same);
  }
  return rows;
}

/// Copies the squares of four by four in a matrix whose columns are contiguous. Returns how many
/// columns it has copied.
std::int64_t transposeQuads(std::byte* to, Strided from) {
  std::int64_t column = 0;
  for (; column + 4 <= from.columns; column += 4) {
    for (std::int64_t row = 0; row < from.rows; row += 4) {
      transposeFour(to + (row * from.columns + column) * 4, from.columns,
                    from.start + (column * from.columnStep + row) * 4, from.columnStep);
    }
  }
  return column;
}

/// Goes down each column, in bands of so few rows that the lines being written stay in the cache.
template <typename T>
void copyByColumns(std::byte* to, Strided from) {
  constexpr std::int64_t kWidth = sizeof(T), kFewestRows = 16, kBandBytes = 1 << 13;
  const std::int64_t down = from.columns * kWidth;
  const std::int64_t mostRows = std::max(kFewestRows, kBandBytes / down / 4 * 4);
  for (std::int64_t left = from.rows; left > 0; left -= from.rows) {
    from.rows = left < 4 ? left : std::min(mostRows, left / 4 * 4);
    std::int64_t column = 0;
    if (kWidth == 4 && from.rowStep == 1 && from.rows >= 4) column = transposeQuads(to, from);
    for (; column < from.columns; ++column) {
      const std::byte* in = from.start + column * from.columnStep * kWidth;
      for (std::int64_t row = 0; row < from.rows; ++row)
        write(to + row * down + column * kWidth, read<T>(in + row * from.rowStep * kWidth));
    }
    to += from.rows * down;
    from.start += from.rows * from.rowStep * kWidth;
  }
}

/// Calls `work` with an unsigned integer of this many bytes.
template <typename Work>
void withWidth(std::int64_t width, const Work& work) {
  switch (width) {
    case 1: return work(std::uint8_t{});
    case 2: return work(std::uint16_t{});
    case 4: return work(std::uint32_t{});
    default: return work(std::uint64_t{});
  }
}

}  // namespace

void copyRow(std::byte* to, const std::byte* from, std::int64_t count, std::int64_t stride,
             std::int64_t width) {
  if (stride == 1) {
    std::memcpy(to, from, static_cast<std::size_t>(count * width));
  } else {
    withWidth(width, [&]<typename T>(T) { copyElements<T>(to, from, count, stride); });
  }
}

void copyMatrix(std::byte* to, const Strided& from, std::int64_t width) {
  if (from.rowStep == 0) return repeatRow(to, from, width);
  Strided rest = from;
  if (width == 4 && from.columnStep == 0 && from.columns <= 16) {
    const std::int64_t done = from.columns <= 4   ? spreadQuads<1>(to, from)
                              : from.columns <= 8 ? spreadQuads<2>(to, from)
                                                  : spreadQuads<4>(to, from);
    to += done * from.columns * width;
    rest.start += done * from.rowStep * width;
    rest.rows -= done;
  }
  constexpr std::int64_t kFewColumns = 8;
  if (rest.rows > 1 &&
      (rest.columns < kFewColumns || (rest.columnStep > 1 && rest.rowStep < rest.columnStep))) {
    return withWidth(width, [&]<typename T>(T) { copyByColumns<T>(to, rest); });
  }
  for (std::int64_t row = 0; row < rest.rows; ++row) {
    copyRow(to + row * rest.columns * width, rest.start + row * rest.rowStep * width, rest.columns,
            rest.columnStep, width);
  }
}

void copyRange(std::byte* to, const std::byte* from, std::span<const std::int64_t> extents,
               std::span<const std::int64_t> strides, std::int64_t width, std::int64_t first,
               std::int64_t count) {
  const std::int64_t columns = extents.back(), run = extents.end()[-2];
  for (const std::int64_t end = first + count; first < end;) {
    const std::int64_t row = first / columns, column = first % columns;
    const Strided part{
        from + (rowOffset(extents, strides, row) + column * strides.back()) * width,
        column > 0 ? 1 : std::clamp<std::int64_t>((end - first) / columns, 1, run - row % run),
        std::min(end - first, columns - column), strides.end()[-2], strides.back()};
    copyMatrix(to, part, width);
    to += part.rows * part.columns * width;
    first += part.rows * part.columns;
  }
}

void copyStrided(TensorData& result, const TensorData& source, Shape shape, Shape strides,
                 std::int64_t offset) {
  if (result.size() == 0) return;
  mergeAxes(shape, std::array{&strides});
  const std::int64_t width = widthOf(source.dtype());
  const std::byte* start = source.bytes().data() + offset * width;
  if (shape.size() == 1) return copyRow(result.mutableBytes(), start, shape[0], strides[0], width);
  copyRange(result.mutableBytes(), start, shape, strides, width, 0, result.size());
}

}  // namespace nom::kernels
