// The whole `nom` command line, for a program that adds its own rules and passes to it.
#pragma once

#include <vector>

#include "nomnigraph/Transformations/Passes.h"

namespace nom::cli {

struct Extensions {
  /// They come before those of `--rules` files, which may use their operators. Models are read
  /// with those operators too.
  rules::RuleSet rules;
  /// By default they run after the user's rules.
  std::vector<transforms::Pass> passes;
};

/// Returns the exit status: 0 done, 1 bad input or a failed check, 2 bad usage.
int main(int argc, const char* const* argv, const Extensions& extensions = {});

}  // namespace nom::cli
