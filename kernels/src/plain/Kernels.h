// The plain kernels, by topic, and what they share.
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>

#include "nomnigraph/Internal/Kernel.h"
#include "nomnigraph/Internal/Narrow.h"

namespace nom::kernels {

using KernelTable = std::unordered_map<std::string_view, Kernel>;

void addPointwise(KernelTable& table);
void addShapes(KernelTable& table);
void addMovement(KernelTable& table);
void addGathers(KernelTable& table);
void addReductions(KernelTable& table);
void addRandom(KernelTable& table);
void addMatMul(KernelTable& table);
void addSequences(KernelTable& table);
void addConvolutions(KernelTable& table);
void addPad(KernelTable& table);
void addPools(KernelTable& table);
void addResize(KernelTable& table);
void addScans(KernelTable& table);
void addScatters(KernelTable& table);
void addIntegerProducts(KernelTable& table);
void addPacking(KernelTable& table);
void addBlockFormats(KernelTable& table);
void addFourier(KernelTable& table);
void addSearches(KernelTable& table);

/// Each of these returns its argument where that is the answer already.
TensorData broadcastTo(const TensorData& tensor, const Shape& shape, const Context& context);
TensorData castTo(const TensorData& tensor, DType dtype, const Context& context,
                  const NarrowRounding& rounding = {});

/// Throws unless the parts agree in type and in all other sizes.
TensorData concatenate(std::span<const TensorData> parts, std::int64_t axis,
                       const Context& context);
/// Joins the parts along a new axis.
TensorData stack(std::span<const TensorData> parts, std::int64_t axis, const Context& context);
/// `size` positions of one axis, from `start`.
TensorData sliceOf(const TensorData& tensor, std::size_t axis, std::int64_t start,
                   std::int64_t size, const Context& context);

/// What MatMul gives for operands that its meta function accepts, and for which it gives `shape`.
TensorData matrixProduct(const TensorData& left, const TensorData& right, const Shape& shape,
                         const Context& context);

/// The offset in `data` of the element that each index names along `axis`, as in GatherElements.
/// The two have one rank. Throws for an index that is out of range.
Shape elementOffsets(const TensorData& data, const TensorData& indices, std::int64_t axis);
/// An index in [0, size), from one that may count from the end. Throws if it is out of range.
std::int64_t wrapIndex(std::int64_t index, std::int64_t size);

}  // namespace nom::kernels
