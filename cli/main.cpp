#include "nomnigraph/Cli/Main.h"

#ifdef __GLIBC__
#include <malloc.h>
#include <sched.h>

namespace {

// As it is loaded, OpenBLAS starts a thread for each processor but one. We never use them, and each
// tries for ever to get 128 MiB, so under `ulimit -v` no command would end. So until `main` there
// is one processor.
cpu_set_t processors;
bool isNarrowed = false;

// A sanitizer may not have started yet.
[[gnu::no_sanitize("address", "thread", "undefined")]] void narrowProcessors() {
  const int current = ::sched_getcpu();
  if (current < 0 || ::sched_getaffinity(0, sizeof processors, &processors) != 0) return;
  cpu_set_t one{};
  CPU_SET(current, &one);
  isNarrowed = ::sched_setaffinity(0, sizeof one, &one) == 0;
}

[[gnu::used, gnu::section(".preinit_array")]] void (*const kBeforeLibraries)() = narrowProcessors;

}  // namespace
#endif

int main(int argc, char** argv) {
#ifdef __GLIBC__
  if (isNarrowed) ::sched_setaffinity(0, sizeof processors, &processors);
  // Merge freed nodes while they are in the cache, rather than millions at a time later on.
  ::mallopt(M_MXFAST, 0);
#endif
  return nom::cli::main(argc, argv);
}
