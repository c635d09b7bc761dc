// Fitting a program to the shapes of one run.
#include <algorithm>

#include "Strides.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Program.h"

namespace nom::kernels {
namespace {

/// Narrows `shape` to one part of a split. Returns where the part starts, or nothing.
std::optional<std::int64_t> narrow(Shape& shape, const Shape& strides, const Part& part) {
  if (part.axis < -std::ssize(shape) || part.axis >= std::ssize(shape)) return std::nullopt;
  const std::size_t axis = repr::wrapAxis(part.axis, shape.size());
  const repr::Ints sizes =
      part.sizes.empty() ? repr::evenParts(shape[axis], part.count) : part.sizes;
  if (sizes.size() != part.count) return std::nullopt;
  std::int64_t start = 0, left = shape[axis];
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    if (sizes[index] < 0 || sizes[index] > left) return std::nullopt;
    if (index < part.index) start += sizes[index];
    left -= sizes[index];
  }
  shape[axis] = sizes[part.index];
  return left == 0 ? std::optional(start * strides[axis]) : std::nullopt;
}

bool broadcastInto(Shape& whole, const Shape& shape) {
  if (whole.size() < shape.size()) whole.insert(whole.begin(), shape.size() - whole.size(), 1);
  for (std::size_t axis = whole.size() - shape.size(); const std::int64_t size : shape) {
    if (whole[axis] == 1) whole[axis] = size;
    if (size != 1 && size != whole[axis]) return false;
    ++axis;
  }
  return true;
}

/// Whether every result spans the whole space, as the symbolic shapes promised.
bool resultsAgree(const Program& program, const std::vector<Shape>& loads, const Shape& whole) {
  struct Span {
    std::size_t rank = 0;
    std::uint64_t axes = 0;  // those that are not of size 1, counted from the last
    bool operator==(const Span&) const = default;
  };
  const auto spanOf = [](const Shape& shape) {
    Span span{shape.size()};
    for (const std::int64_t size : shape) span.axes = span.axes << 1 | (size != 1 ? 1 : 0);
    return span;
  };
  std::vector<Span> spans;
  spans.reserve(program.instructions.size());
  for (const Instruction& instruction : program.instructions) {
    Span span =
        instruction.opcode == Opcode::Load ? spanOf(loads[instruction.arguments[0]]) : Span();
    for (const std::uint32_t argument :
         std::span(instruction.arguments).first(arityOf(instruction.opcode))) {
      span = {std::max(span.rank, spans[argument].rank), span.axes | spans[argument].axes};
    }
    spans.push_back(span);
  }
  return std::ranges::all_of(program.stores,
                             [&](std::uint32_t store) { return spans[store] == spanOf(whole); });
}

}  // namespace

std::optional<Binding> bind(const Program& program, std::span<const Shape* const> operands) {
  Binding binding;
  std::vector<Shape> shapes;
  for (const Load& load : program.loads) {
    Shape& shape = shapes.emplace_back(*operands[load.operand]);
    Binding::Access& access = binding.loads.emplace_back();
    access.strides = contiguousStrides(shape);
    const std::optional<std::int64_t> start =
        load.part ? narrow(shape, access.strides, *load.part) : 0;
    if (!start || !broadcastInto(binding.shape, shape)) return std::nullopt;
    access.offset = *start;
  }
  if (!resultsAgree(program, shapes, binding.shape)) return std::nullopt;
  elementCount(binding.shape);

  std::vector<Shape*> strides;
  for (std::size_t index = 0; Binding::Access & access : binding.loads) {
    access.strides = broadcastStrides(shapes[index++], access.strides, binding.shape);
    strides.push_back(&access.strides);
  }
  binding.extents = binding.shape;
  mergeAxes(binding.extents, strides);
  return binding;
}

}  // namespace nom::kernels
