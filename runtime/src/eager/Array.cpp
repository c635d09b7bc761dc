// The handle: making arrays, reading them, and storing into them.
#include <functional>
#include <ostream>

#include "Cell.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Inference.h"
#include "nomnigraph/Internal/Text.h"

namespace nom {
namespace eager {
namespace {

using Event = Transformation::Event;

std::atomic<std::uint64_t> clock{1}, lastId{0};

std::uint64_t now() { return clock.load(std::memory_order_relaxed); }

TensorData copyOf(const TensorData& data) {
  return TensorData::copyOf(data.dtype(), data.shape(), data.bytes());
}

void requireComputable(DType dtype) {
  if (!isComputable(dtype)) fail("an Array cannot hold elements of type {}", toString(dtype));
}

/// Nested brackets, a row to a line, with the columns aligned.
class Printer {
 public:
  explicit Printer(TensorData data) : data_(std::move(data)) {}

  std::string text() {
    if (data_.size() == 0) return "[]";
    if (data_.rank() < 2) return part(0, 0);
    part(0, 0);
    width_ = widest_;
    return part(0, 0);
  }

 private:
  static constexpr std::int64_t kMostInFull = 1000, kAtEachEnd = 3;

  std::string element(std::int64_t index) {
    const std::string shown = nom::dispatch(data_.dtype(), [&]<typename T>() {
      const auto value = static_cast<ComputeType<T>>(data_.values<T>()[index]);
      return isFloating(data_.dtype()) ? fmt::format("{:.6g}", data_.doubleAt(index))
                                       : fmt::format("{}", value);
    });
    widest_ = std::max(widest_, shown.size());
    return fmt::format("{:>{}}", shown, width_);
  }

  std::string part(std::size_t axis, std::int64_t index) {
    if (axis == data_.rank()) return element(index);
    const std::int64_t size = data_.shape()[axis];
    std::vector<std::string> items;
    for (std::int64_t at = 0; at < size; ++at) {
      if (at == kAtEachEnd && size > 2 * kAtEachEnd && data_.size() > kMostInFull) {
        items.emplace_back("...");
        at = size - kAtEachEnd;
      }
      items.push_back(part(axis + 1, index * size + at));
    }
    const std::size_t breaks = data_.rank() - 1 - axis;
    return fmt::format("[{}]", join(items, "," + std::string(breaks, '\n') +
                                               std::string(breaks ? axis + 1 : 1, ' ')));
  }

  TensorData data_;
  std::size_t width_ = 0, widest_ = 0;
};

}  // namespace

std::uint64_t tick() { return clock.fetch_add(1, std::memory_order_relaxed) + 1; }

std::uint64_t freshId() {
  // In batches, so that threads do not fight over the counter.
  constexpr std::uint64_t kBatch = 1024;
  thread_local std::uint64_t next = 0;
  if (next % kBatch == 0) next = lastId.fetch_add(kBatch, std::memory_order_relaxed);
  return ++next;
}

std::uint64_t& oldestAssigned() {
  thread_local std::uint64_t oldest = UINT64_MAX;
  return oldest;
}

Array Access::handle(std::shared_ptr<Cell> cell) {
  Array array;
  array.cell_ = std::move(cell);
  return array;
}

TensorData Access::convert(const ArrayLike& number, DType dtype) {
  if (number.kind_ == DType::Bool || number.kind_ == DType::Int64)
    return TensorData::integerScalar(dtype, number.whole_);
  if (number.kind_ == DType::UInt64 && dtype == DType::UInt64)
    return TensorData::of({}, std::vector{static_cast<std::uint64_t>(number.whole_)});
  return TensorData::scalar(dtype, number.real_);
}

Array arrayOf(kernels::RunValue value, Device device) {
  auto cell = std::make_shared<Cell>();
  cell->dtype = value.device ? value.device->dtype : value.tensor.dtype();
  cell->device = device;
  cell->value = std::move(value);
  return Access::handle(std::move(cell));
}

Array placeholder(DType dtype, Shape shape, Device device) {
  requireComputable(dtype);
  elementCount(shape);
  auto cell = std::make_shared<Cell>();
  cell->dtype = dtype;
  cell->device = device;
  cell->plannedShape = std::move(shape);
  return Access::handle(std::move(cell));
}

Array snapshot(const Array& array) {
  const Cell& source = cellOf(array);
  if (source.frozenAt != 0) return array;
  auto cell = std::make_shared<Cell>();
  store(*cell, array);
  cell->dtype = source.dtype;
  cell->device = source.device;
  cell->id = source.id;
  cell->frozenAt = now();
  return Access::handle(std::move(cell));
}

const kernels::RunValue& valueOf(const Array& array) {
  const Cell& cell = cellOf(array);
  if (!cell.value)
    fail("the array {} has no value yet; execute its Recorder first", describe(array));
  return cell.value;
}

TensorData hostData(const Array& array) {
  kernels::RunValue value = valueOf(array);
  return cellOf(array).isWrapped() ? copyOf(value.tensor) : value.fetch({});
}

void store(Cell& cell, const Array& value) {
  const Cell& source = cellOf(value);
  if (cell.isWrapped()) {
    if (cell.shape() != source.shape())
      fail("{} cannot be stored in wrapped memory of shape {}", describe(value),
           nom::toString(cell.shape()));
    const TensorData data = hostData(value);
    std::copy_n(data.bytes().data(), data.bytes().size(), cell.value.tensor.mutableBytes());
  } else {
    cell.value = source.isWrapped() ? kernels::RunValue{hostData(value)} : source.value;
    cell.plannedShape = source.plannedShape;
  }
}

void overwrite(const Array& target, const Array& result) {
  Cell& cell = cellOf(target);
  if (cell.memory == Cell::Memory::WrappedConst)
    fail("{} wraps const memory, and cannot be changed in place", describe(target));
  // No two arrays may go on under one id, or a trace would take them for the same.
  const bool isInUse = Access::shared(result).use_count() > 1;
  const Array source = isInUse ? identity(result) : result;
  store(cell, source);
  cell.id = cellOf(source).id;
  announce(Event::ChangedInPlace, target);
}

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  const std::less<const std::byte*> before;
  return !a.empty() && !b.empty() && before(a.data(), b.data() + b.size()) &&
         before(b.data(), a.data() + a.size());
}

std::string describe(const Array& array) {
  if (array.isNull()) return "none";
  const Cell& cell = cellOf(array);
  return fmt::format("{}{}{}", toString(cell.dtype), nom::toString(cell.shape()),
                     cell.device == Device::Cuda ? " on cuda" : "");
}

Array wrap(const void* elements, DType dtype, const Shape& shape, bool isWritable) {
  const std::size_t bytes = static_cast<std::size_t>(elementCount(shape)) * sizeOf(dtype);
  if (!elements && bytes > 0)
    fail("wrap: the pointer to {} elements is null", nom::toString(shape));
  if (reinterpret_cast<std::uintptr_t>(elements) % sizeOf(dtype) != 0)
    fail("wrap: the pointer is not aligned for {}", toString(dtype));
  const TensorData view(dtype, shape, {static_cast<const std::byte*>(elements), bytes}, nullptr);
  Array array = arrayOf({view}, Device::Cpu);
  cellOf(array).memory = isWritable ? Cell::Memory::Wrapped : Cell::Memory::WrappedConst;
  return array;
}

}  // namespace eager

using eager::cellOf;
using Event = Transformation::Event;

Array::Array() : since_(eager::now()) {}

Array::Array(const TensorData& data) : Array() {
  eager::requireComputable(data.dtype());
  cell_ = eager::arrayOf({data.aligned()}, Device::Cpu).cell_;
  eager::announce(Event::Created, *this);
}

Array::Array(const Array& other) : cell_(other.cell_), since_(eager::now()) {}

Array& Array::operator=(const Array& other) & {
  // Even where it changes nothing: at the next call of a compiled function, it might.
  std::uint64_t& oldest = eager::oldestAssigned();
  oldest = std::min(oldest, since_);
  if (cell_ == other.cell_) return *this;
  release();
  cell_ = other.cell_;
  since_ = eager::now();
  return *this;
}

Array::~Array() { release(); }

void Array::release() const {
  if (cell_ && since_ < cell_->watchedSince.load(std::memory_order_relaxed)) ++cell_->drops;
}

bool Array::hasValue() const { return cell_ && cell_->value; }
DType Array::dtype() const { return cellOf(*this).dtype; }
Device Array::device() const { return cellOf(*this).device; }

Shape Array::shape() const {
  const eager::Cell& cell = cellOf(*this);
  eager::announce(Event::ShapeRead, *this);
  return cell.shape();
}

std::size_t Array::rank() const {
  const eager::Cell& cell = cellOf(*this);
  eager::announceSize(*this, std::nullopt);
  return cell.shape().size();
}

std::int64_t Array::size(std::int64_t axis) const {
  const eager::Cell& cell = cellOf(*this);
  if (!eager::hasAxis(cell.shape(), axis))
    fail("size: {} has no axis {}", eager::describe(*this), axis);
  const std::size_t index = repr::wrapAxis(axis, cell.shape().size());
  eager::announceSize(*this, index);
  return cell.shape()[index];
}

std::uint64_t Array::id() const { return cellOf(*this).id; }

TensorData Array::data(DType as) const {
  TensorData own = eager::hostData(*this);
  eager::announce(Event::ValueRead, *this);
  if (as == DType::Unknown || as == own.dtype()) return own;
  const eager::WithoutLayers unseen;
  return Array(own).to(as).data();
}

TensorData Array::onlyElement(DType as) const {
  if (size() != 1) fail("{} is not a single element", eager::describe(*this));
  return data(as);
}

Array untraced(const Array& array) {
  eager::valueOf(array);
  eager::announce(Event::ValueRead, array);
  return eager::arrayOf(cellOf(eager::snapshot(array)).value, array.device());
}

Array loadArray(const std::filesystem::path& path) {
  // A copy, since a mapped file may be written again while the array lives.
  const TensorData data = converters::loadTensor(path).data;
  eager::requireComputable(data.dtype());
  return Array(eager::copyOf(data));
}

void saveArray(const Array& array, const std::filesystem::path& path) {
  converters::saveTensor({"", array.data()}, path);
}

std::string toString(const Array& array) {
  if (array.isNull()) return "null";
  if (!array.hasValue()) return eager::describe(array) + " (no value yet)";
  const TensorData data = eager::hostData(array);
  return eager::describe(array) + (data.rank() > 1 && data.size() > 0 ? "\n" : " ") +
         eager::Printer(data).text();
}

std::ostream& operator<<(std::ostream& out, const Array& array) { return out << toString(array); }

}  // namespace nom
