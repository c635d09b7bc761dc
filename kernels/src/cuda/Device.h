// The first CUDA device, through the driver API: its primary context, and one stream.
//
// Safe for many threads. Each call makes the context current and then restores the caller's, so a
// host program's own use of CUDA is not disturbed. A call that fails throws, with its name.
#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "Launch.h"

struct CUctx_st;
struct CUfunc_st;
struct CUmod_st;
struct CUstream_st;

namespace nom::kernels::cuda {

class Device {
 public:
  /// In the order of the entries. They last as long as the device.
  using Functions = std::array<CUfunc_st*, kRowEntries.size()>;

  /// While it lives, the device's context is the thread's current one.
  class Scope {
   public:
    explicit Scope(const Device& device);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Device& device_;
  };

  /// Throws if there is no driver, too old a driver, or no device.
  Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const std::string& name() const { return name_; }
  /// 90 for sm_90.
  int architecture() const { return architecture_; }
  /// 12040 for CUDA 12.4.
  int driverVersion() const { return driverVersion_; }
  /// The largest grid that is worth launching.
  unsigned mostBlocks() const { return mostBlocks_; }
  CUstream_st* stream() const { return stream_; }

  /// Throws std::bad_alloc if the device is full.
  Address allocate(std::size_t bytes) const;
  /// Waits for the work that may still use it.
  void release(Address memory) const noexcept;
  /// Such as "1.5 GiB of 80.0 GiB free".
  std::string describeMemory() const;

  Functions load(const std::string& cubin, Entries entries);
  CUfunc_st* load(const std::string& cubin, const char* entry);

  // These only queue their work. The source of an upload must stay as it is until the next wait.
  void launch(const Functions& functions, Launch& launch) const;
  void launch(CUfunc_st* function, unsigned blocks, unsigned threads, void** arguments) const;
  void upload(Address to, std::span<const std::byte> from) const;
  void zero(Address to, std::size_t bytes) const;

  // These wait for all queued work, and report its failures.
  void download(std::span<std::byte> to, Address from) const;
  void wait() const;
  /// Also for the streams of other libraries.
  void waitForAll() const noexcept;

 private:
  struct Api;

  void start();
  CUmod_st* loadModule(const std::string& cubin);
  void close() noexcept;

  std::unique_ptr<const Api> api_;
  std::string name_;
  int handle_ = 0, architecture_ = 0, driverVersion_ = 0;
  unsigned mostBlocks_ = 0;
  CUctx_st* context_ = nullptr;
  CUstream_st* stream_ = nullptr;
  std::mutex mutex_;
  std::vector<CUmod_st*> modules_;
};

/// "12.4" for 12040.
std::string versionText(int version);

}  // namespace nom::kernels::cuda
