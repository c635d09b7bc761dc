#include "Session.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <stdexcept>

#include "Source.h"
#include "Strides.h"
#include "nomnigraph/Internal/Fail.h"

namespace nom::kernels::cuda {

CUfunc_st* Session::functionOf(const std::string& source, const std::string& entry) {
  const std::scoped_lock lock(mutex_);
  CUfunc_st*& function = functions_[{source, entry}];
  if (!function) function = device->load(compiler.compile(source), entry.c_str());
  return function;
}

CUfunc_st* Session::functionOf(const char* kernel, std::initializer_list<DType> types) {
  const std::scoped_lock lock(mutex_);
  CUfunc_st*& function = operators_[{kernel, types}];
  if (!function)
    function = device->load(compiler.compile(printOperatorKernel(kernel, types)),
                            fmt::format("nom_{}", kernel).c_str());
  return function;
}

Device::Functions Session::functionsOf(const std::string& source, Entries entries) {
  const std::scoped_lock lock(mutex_);
  if (!groups_.contains(source))
    groups_.emplace(source, device->load(compiler.compile(source), entries));
  return groups_.at(source);
}

Blas& Session::blas() {
  const std::scoped_lock lock(mutex_);
  return blas_ ? *blas_ : blas_.emplace(*device);
}

const DeviceTensor& Weight::onDevice(Session& session) {
  const std::scoped_lock lock(mutex_);
  if (!copy_) copy_ = session.memory->upload(data_);
  return *copy_;
}

Walk walkOver(Shape extents, Shape first, Shape second) {
  mergeAxes(extents, std::array{&first, &second});
  if (extents.size() > kMostWalkedAxes) throw std::length_error("too many axes");
  Walk walk{.rank = std::ssize(extents)};
  std::ranges::copy(extents, walk.extents);
  std::copy_n(first.begin(), extents.size(), walk.first);
  std::copy_n(second.begin(), extents.size(), walk.second);
  return walk;
}

std::int64_t widestWord(std::initializer_list<std::int64_t> bytes) {
  return std::accumulate(bytes.begin(), bytes.end(), std::int64_t{16},
                         std::gcd<std::int64_t, std::int64_t>);
}

std::shared_ptr<const DeviceTensor> Call::send(const TensorData& tensor) {
  // So that a long loop does not hold all that it ever sent.
  constexpr std::size_t kMostPending = 256;
  std::vector<TensorData>& pending = host.context.device->uploading;
  if (pending.size() == kMostPending) {
    session.device->wait();
    pending.clear();
  }
  std::shared_ptr<const DeviceTensor> copy =
      session.memory->allocate(tensor.dtype(), tensor.shape());
  session.device->upload(addressOf(*copy), pending.emplace_back(tensor).bytes());
  return copy;
}

Address Call::input(std::size_t operand) {
  if (!has(operand)) return 0;
  RunValue& value = *host.inputs[operand];
  if (!value.device) {
    Weight* weight = operand < weights_.size() ? weights_[operand] : nullptr;
    if (weight && weight->is(value.tensor)) return addressOf(weight->onDevice(session));
    value.device = send(value.tensor);
  }
  return addressOf(*value.device);
}

const DeviceTensor& Call::result(std::size_t index) {
  return *(host.results[index].device =
               session.memory->allocate(host.resultType(index).dtype(), host.resultShape(index)));
}

Address Call::scratch(DType dtype, Shape shape) {
  return addressOf(*scratch_.emplace_back(session.memory->allocate(dtype, std::move(shape))));
}

Address Call::upload(const TensorData& table) {
  return addressOf(*scratch_.emplace_back(send(table)));
}

Reporting Call::reporting() {
  std::shared_ptr<const DeviceTensor>& fault = host.context.device->fault;
  if (!fault) {
    std::shared_ptr<const DeviceTensor> fresh =
        session.memory->allocate(DType::UInt8, {sizeof(Fault)});
    session.device->zero(addressOf(*fresh), sizeof(Fault));
    fault = std::move(fresh);
  }
  return {addressOf(*fault), host.step};
}

unsigned Call::blocksFor(std::int64_t threads) const {
  return static_cast<unsigned>(
      std::min<std::int64_t>(ceilDiv(threads, kBlockThreads), session.device->mostBlocks()));
}

void Call::copy(DType type, const Shape& extents, const Strided& from, const Strided& to) {
  if (elementCount(extents) == 0) return;
  CopyArguments a{elementCount(extents), widthOf(type), from.start, to.start,
                  walkOver(extents, from.strides, to.strides)};
  // Where both sides are dense along the last axis, a thread moves several elements.
  const Long last = a.walk.rank - 1;
  if (a.walk.first[last] == 1 && a.walk.second[last] == 1) {
    std::int64_t word =
        widestWord({a.walk.extents[last] * a.width, static_cast<std::int64_t>(a.from | a.to)});
    for (Long axis = 0; axis < last; ++axis)
      word = widestWord({word, a.walk.first[axis] * a.width, a.walk.second[axis] * a.width});
    const Long together = word / std::exchange(a.width, word);
    a.count /= together;
    a.walk.extents[last] /= together;
    for (Long axis = 0; axis < last; ++axis) {
      a.walk.first[axis] /= together;
      a.walk.second[axis] /= together;
    }
  }
  launch({}, a);
}

void Call::fill(const DeviceTensor& tensor, const TensorData& value) {
  FillArguments a{elementCount(tensor.shape), widthOf(tensor.dtype), addressOf(tensor), 0};
  std::memcpy(&a.bits, value.bytes().data(), sizeOf(tensor.dtype));
  launch({}, a);
}

std::optional<std::pair<std::size_t, std::string>> faultOf(const DeviceRun& run) {
  Fault fault{};
  if (run.fault)
    run.fault->home->download(std::as_writable_bytes(std::span(&fault, 1)), *run.fault);
  if (fault.stepPlusOne == 0) return std::nullopt;
  return std::pair(
      fault.stepPlusOne - 1,
      fault.size < 0
          ? fmt::format("integer division by zero, at element {}", fault.value)
          : fmt::format("the index {} is out of range for a size of {}", fault.value, fault.size));
}

}  // namespace nom::kernels::cuda
