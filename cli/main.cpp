#include "nomnigraph/Cli/Main.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

int main(int argc, char** argv) {
#ifdef __GLIBC__
  // Merge freed nodes while they are in the cache, rather than millions at a time later on.
  ::mallopt(M_MXFAST, 0);
#endif
  return nom::cli::main(argc, argv);
}
