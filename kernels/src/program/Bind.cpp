// Fitting a program to the shapes of one run.
#include <algorithm>

#include "Strides.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::kernels {
namespace {

/// Some of an operand's elements. Each call narrows it by a view, and says whether that fits.
struct Window {
  Shape shape;
  Shape strides = contiguousStrides(shape);
  std::int64_t offset = 0;

  bool hasAxis(std::int64_t axis) const {
    return axis >= -std::ssize(shape) && axis < std::ssize(shape);
  }

  bool operator()(const Part& part) {
    if (!hasAxis(part.axis)) return false;
    const std::size_t axis = repr::wrapAxis(part.axis, shape.size());
    const repr::Ints sizes =
        part.sizes.empty() ? repr::evenParts(shape[axis], part.count) : part.sizes;
    if (sizes.size() != part.count) return false;
    std::int64_t left = shape[axis];
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (sizes[index] < 0 || sizes[index] > left) return false;
      if (index < part.index) offset += sizes[index] * strides[axis];
      left -= sizes[index];
    }
    shape[axis] = sizes[part.index];
    return left == 0;
  }

  bool operator()(const Stretch& stretch) {
    if (!hasAxis(stretch.axis)) return false;
    const std::size_t axis = repr::wrapAxis(stretch.axis, shape.size());
    const auto [start, count] =
        repr::clampSlice(shape[axis], stretch.start, stretch.end, stretch.step);
    offset += start * strides[axis];
    if (count > 1) strides[axis] *= stretch.step;
    shape[axis] = count;
    return true;
  }

  bool operator()(const Permutation& permutation) {
    if (permutation.axes.empty()) {
      std::ranges::reverse(shape);
      std::ranges::reverse(strides);
      return true;
    }
    if (permutation.axes.size() != shape.size()) return false;
    Window old = *this;
    for (std::size_t to = 0; const std::int64_t axis : permutation.axes) {
      if (axis < 0 || !hasAxis(axis)) return false;
      // Each size is taken once, so an axis that is named twice finds none.
      shape[to] = std::exchange(old.shape[static_cast<std::size_t>(axis)], -1);
      if (shape[to] < 0) return false;
      strides[to++] = old.strides[static_cast<std::size_t>(axis)];
    }
    return true;
  }
};

bool broadcastInto(Shape& whole, const Shape& shape) {
  if (whole.size() < shape.size()) whole.insert(whole.begin(), shape.size() - whole.size(), 1);
  for (std::size_t axis = whole.size() - shape.size(); const std::int64_t size : shape) {
    if (whole[axis] == 1) whole[axis] = size;
    if (size != 1 && size != whole[axis]) return false;
    ++axis;
  }
  return true;
}

/// The part of the space that a value covers.
struct Span {
  std::size_t rank = 0;
  std::uint64_t axes = 0;  // those that are not of size 1, counted from the last
  bool operator==(const Span&) const = default;
};

Span spanOf(const Shape& shape) {
  Span span{shape.size()};
  for (const std::int64_t size : shape) span.axes = span.axes << 1 | (size != 1 ? 1 : 0);
  return span;
}

/// Whether loads, reductions and results cover what the symbolic shapes promised.
bool keepsPromises(const Program& program, const std::vector<Window>& loads, const Shape& shape) {
  if (program.rowAxes > shape.size()) return false;
  const Span whole = spanOf(shape);
  const std::uint64_t row = whole.axes & ((std::uint64_t{1} << program.rowAxes) - 1);
  std::vector<Span> spans;
  spans.reserve(program.instructions.size());
  for (const Instruction& instruction : program.instructions) {
    Span span;
    if (instruction.opcode == Opcode::Load) {
      span = spanOf(loads[instruction.arguments[0]].shape);
      if (program.loads[instruction.arguments[0]].isPerRow && (span.axes & row) != 0) return false;
    }
    for (const std::uint32_t operand : instruction.operands())
      span = {std::max(span.rank, spans[operand].rank), span.axes | spans[operand].axes};
    if (isReduction(instruction.opcode)) {
      if ((span.axes & row) != row) return false;
      span.axes &= ~row;
    }
    spans.push_back(span);
  }
  return std::ranges::all_of(program.stores, [&](const Store& store) {
    return spans[store.value] == Span{whole.rank, store.isPerRow ? whole.axes & ~row : whole.axes};
  });
}

/// Merges the axes before the row, and those in it, each among themselves.
void mergeAround(std::size_t rowAxes, Binding& binding) {
  const auto takeRow = [&](Shape& all) {
    Shape row(all.end() - static_cast<std::ptrdiff_t>(rowAxes), all.end());
    all.resize(all.size() - rowAxes);
    return row;
  };
  std::vector<Shape*> strides;
  strides.reserve(binding.loads.size());
  for (Binding::Access& access : binding.loads) strides.push_back(&access.strides);
  if (rowAxes == 0) return mergeAxes(binding.extents, strides);

  Shape row = takeRow(binding.extents);
  std::vector<Shape> inRow(strides.size());
  std::vector<Shape*> rowStrides;
  for (Shape* each : strides) rowStrides.push_back(&(inRow[rowStrides.size()] = takeRow(*each)));
  mergeAxes(binding.extents, strides);
  mergeAxes(row, rowStrides);
  binding.rowAxes = row.size();
  binding.extents.insert(binding.extents.end(), row.begin(), row.end());
  for (std::size_t load = 0; load < strides.size(); ++load)
    strides[load]->insert(strides[load]->end(), inRow[load].begin(), inRow[load].end());
}

}  // namespace

Shape Binding::shapeOf(const Program& program, const Store& store) const {
  Shape result = shape;
  if (store.isPerRow) std::ranges::fill(std::span(result).last(program.rowAxes), 1);
  return result;
}

std::int64_t Binding::bytesRead(const Program& program) const {
  std::int64_t total = 0;
  for (std::size_t load = 0; load < loads.size(); ++load) {
    std::int64_t bytes = widthOf(program.loads[load].type);
    for (std::size_t axis = 0; axis < extents.size(); ++axis)
      bytes *=
          loads[load].strides[axis] == 0 ? std::min<std::int64_t>(extents[axis], 1) : extents[axis];
    total += bytes;
  }
  return total;
}

std::optional<Binding> bind(const Program& program, std::span<const Shape* const> operands) {
  Binding binding;
  std::vector<Window> windows;
  windows.reserve(program.loads.size());
  for (const Load& load : program.loads) {
    Window& window = windows.emplace_back(Window{*operands[load.operand]});
    for (const View& view : load.views) {
      if (!std::visit(window, view)) return std::nullopt;
    }
    if (!broadcastInto(binding.shape, window.shape)) return std::nullopt;
  }
  if (!keepsPromises(program, windows, binding.shape)) return std::nullopt;
  elementCount(binding.shape);
  if (elementCount(std::span(binding.shape).last(program.rowAxes)) == 0) return std::nullopt;

  binding.loads.reserve(windows.size());
  for (const Window& window : windows)
    binding.loads.push_back(
        {window.offset, broadcastStrides(window.shape, window.strides, binding.shape)});
  binding.extents = binding.shape;
  mergeAround(program.rowAxes, binding);
  return binding;
}

}  // namespace nom::kernels
