// NVRTC: CUDA C++ to machine code for one device, by way of the disk cache.
#pragma once

#include <memory>
#include <string>

#include "Device.h"
#include "DiskCache.h"

namespace nom::kernels::cuda {

class Compiler {
 public:
  /// Throws if NVRTC is missing, newer than the driver can serve, or has dropped the device.
  explicit Compiler(const Device& device);
  ~Compiler();

  /// Such as "13.0".
  std::string version() const { return versionText(version_); }
  /// A cubin or, for a device that is newer than NVRTC, PTX for the driver to finish. Throws, with
  /// the compiler's log, if there is none.
  std::string compile(const std::string& source) const;

 private:
  struct Api;

  std::string build(const std::string& source) const;

  std::unique_ptr<const Api> api_;
  DiskCache cache_ = DiskCache::ofUser();
  int version_ = 0;
  bool makesPtx_ = false;
  std::vector<std::string> options_;
};

}  // namespace nom::kernels::cuda
