// What the tests that extract_examples.py writes have to work with.
#pragma once

// The manual's first example names a lambda's parameter like the array that it is given.
#pragma GCC diagnostic ignored "-Wshadow"

#include <iostream>
#include <sstream>

#include "nomnigraph/Runtime/Recorder.h"
#include "support/Check.h"
#include "support/Scratch.h"

namespace nom::test {

/// What the example prints, run in a folder of its own.
inline std::string outputOf(void (*example)()) {
  struct Redirection {
    ~Redirection() {
      std::cout.rdbuf(console);
      std::cout.flags(flags);
      std::filesystem::current_path(home);
    }
    std::ostringstream printed;
    std::streambuf* console = std::cout.rdbuf(printed.rdbuf());
    std::ios::fmtflags flags = std::cout.flags();
    std::filesystem::path home = std::filesystem::current_path();
  };
  const Scratch folder;
  const Redirection redirection;
  std::filesystem::current_path(folder / ".");
  example();
  return redirection.printed.str();
}

}  // namespace nom::test
