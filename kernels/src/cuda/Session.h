// What the steps of one executable share, and what one of them does with it in a call.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "AttentionSizes.h"
#include "Blas.h"
#include "Compiler.h"
#include "Memory.h"
#include "OperatorArguments.h"

namespace nom::kernels::cuda {

/// Safe for many threads.
class Session {
 public:
  /// These compile a text the first time that they get it.
  CUfunc_st* functionOf(const std::string& source, const std::string& entry);
  CUfunc_st* functionOf(const char* kernel, std::initializer_list<DType> types);
  Device::Functions functionsOf(const std::string& source, Entries entries);
  /// Opens cuBLAS the first time.
  Blas& blas();

  const std::shared_ptr<Device> device = std::make_shared<Device>();
  const Compiler compiler{*device};
  const std::shared_ptr<Memory> memory = std::make_shared<Memory>(device);

 private:
  std::mutex mutex_;
  std::optional<Blas> blas_;
  std::map<std::pair<std::string, std::string>, CUfunc_st*> functions_;
  std::map<std::pair<std::string_view, std::vector<DType>>, CUfunc_st*> operators_;
  std::map<std::string, Device::Functions> groups_;
};

/// A constant, or an input's default, which is uploaded once for all runs.
class Weight {
 public:
  Weight(TensorData data, bool isConstant) : data_(std::move(data)), isConstant_(isConstant) {}

  /// False for another tensor that is fed in the place of a default.
  bool is(const TensorData& tensor) const {
    return isConstant_ ||
           (tensor.bytes().data() == data_.bytes().data() && tensor.shape() == data_.shape());
  }
  const DeviceTensor& onDevice(Session& session);

 private:
  TensorData data_;
  bool isConstant_;
  std::mutex mutex_;
  std::shared_ptr<const DeviceTensor> copy_;
};
/// For each operand; null where it is none. It may be shorter than the operands.
using Weights = std::vector<Weight*>;

/// A part of a tensor: where it starts, and how far apart its elements lie along each axis.
struct Strided {
  Address start = 0;
  Shape strides;
};

/// Throws std::length_error for more axes than a walk has, even after merging.
Walk walkOver(Shape extents, Shape first, Shape second);

class Call {
 public:
  Call(Session& shared, KernelCall& kernelCall, const Weights& weights)
      : session(shared), host(kernelCall), op(kernelCall.op), weights_(weights) {}

  bool has(std::size_t operand) const { return host.has(operand); }
  DType dtype(std::size_t operand = 0) const { return host.inputs[operand]->dtype(); }
  const Shape& shape(std::size_t operand = 0) const { return host.inputs[operand]->shape(); }
  /// Where an operand is on the device; 0 if it is left out. A copy stays with the value.
  Address input(std::size_t operand);
  /// Allocates a result as the meta function has it.
  const DeviceTensor& result(std::size_t index = 0);

  // What these two give lasts for this call.
  Address scratch(DType dtype, Shape shape);
  Address upload(const TensorData& table);

  Reporting reporting();

  /// Queues the kernel of Operators.cuh that takes these arguments, for these types.
  template <typename Arguments>
  void launch(std::initializer_list<DType> types, Arguments arguments) {
    void* parameter = &arguments;
    if (arguments.count > 0)
      session.device->launch(session.functionOf(Arguments::kName, types),
                             blocksFor(arguments.count), kBlockThreads, &parameter);
  }
  unsigned blocksFor(std::int64_t threads) const;

  void copy(DType type, const Shape& extents, const Strided& from, const Strided& to);
  /// `value` has one element.
  void fill(const DeviceTensor& tensor, const TensorData& value);

  Session& session;
  KernelCall& host;
  const repr::NeuralNetOperator& op;

 private:
  std::shared_ptr<const DeviceTensor> send(const TensorData& tensor);

  const Weights& weights_;
  std::vector<std::shared_ptr<const DeviceTensor>> scratch_;
};

/// The most bytes, up to 16, that divide all of these.
std::int64_t widestWord(std::initializer_list<std::int64_t> bytes);

/// The first fault that the kernels of a run have reported: the number of its step, and what it is.
std::optional<std::pair<std::size_t, std::string>> faultOf(const DeviceRun& run);

}  // namespace nom::kernels::cuda
