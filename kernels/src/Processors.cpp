// How many threads are worth starting.
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <string>
#include <thread>

#include "nomnigraph/Internal/ThreadPool.h"

namespace nom::kernels {
namespace fs = std::filesystem;
namespace {

/// Version 2 of control groups has one file for both numbers, and version 1 a file for each.
std::optional<int> quotaIn(const fs::path& group) {
  double quota = 0, period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (!(quota > 0 && period > 0)) return std::nullopt;
  return static_cast<int>(std::min(std::ceil(quota / period), 1e6));
}

int allowedProcessors() {
#ifdef CPU_COUNT
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::max(1U, std::thread::hardware_concurrency()));
}

}  // namespace

std::optional<int> processorQuota(std::istream& membership, const fs::path& mount) {
  std::optional<int> tightest;
  for (std::string id, controllers, path; std::getline(membership, id, ':') &&
                                          std::getline(membership, controllers, ':') &&
                                          std::getline(membership, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos)
      continue;
    // A container sees its own group at the root, whatever path is listed.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quotaIn(mount / controllers / group))
        tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

int availableThreads() {
  static const std::optional<int> kQuota = [] {
    std::ifstream membership("/proc/self/cgroup");
    return processorQuota(membership, "/sys/fs/cgroup");
  }();
  const int allowed = allowedProcessors();
  return std::min(allowed, kQuota.value_or(allowed));
}

}  // namespace nom::kernels
