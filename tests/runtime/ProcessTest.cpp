// Executables in forked children and in containers.
#include <sys/wait.h>
#include <unistd.h>

#include <sstream>
#include <thread>

#include "nomnigraph/Internal/ThreadPool.h"
#include "nomnigraph/Runtime/Executable.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

TEST_CASE("a forked child runs and destroys its parent's executable") {
  const Feeds feeds{{"x", randomTensor(DType::Float32, {1 << 18}, 1)}};
  std::optional<Executable> executable = compile(moduleOf("x f32[N]", "Tanh(x)"), {.threads = 4});
  const TensorData want = executable->run(feeds)[0];
  // The sanitizer's own allocator does not survive a fork while another thread uses it.
#ifndef __SANITIZE_ADDRESS__
  const std::jthread busy([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) executable->run(feeds);
  });
#endif
  for (int round = 0; round < 10; ++round) {
    const pid_t child = ::fork();
    REQUIRE(child >= 0);
    if (child == 0) {
      ::alarm(30);
      const bool isSame = executable->run(feeds)[0] == want;
      executable.reset();
      ::_exit(isSame ? 0 : 1);
    }
    int status = -1;
    ::waitpid(child, &status, 0);
    CHECK(status == 0);
  }
}

TEST_CASE("the tightest processor quota of a control group and those above it counts") {
  const Scratch mount;
  REQUIRE(mount.run("mkdir -p a/b cpu,cpuacct").status == 0);
  const auto quota = [&](const char* membership) {
    std::istringstream lines(membership);
    return kernels::processorQuota(lines, mount / ".").value_or(0);
  };
  mount.write("a/b/cpu.max", "max 100000\n");
  CHECK(quota("0::/a/b\n") == 0);
  mount.write("a/cpu.max", "250000 100000\n");
  CHECK(quota("0::/a/b\n") == 3);
  mount.write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  mount.write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  CHECK(quota("4:cpu,cpuacct:/docker/1f\n") == 0);
  mount.write("cpu,cpuacct/cpu.cfs_quota_us", "50000\n");
  CHECK(quota("5:cpuset:/a\n4:cpu,cpuacct:/docker/1f\n") == 1);
}

}  // namespace
}  // namespace nom::test
