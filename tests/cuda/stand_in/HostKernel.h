// A generated kernel, compiled for the host by $CXX or c++.
#pragma once

#include <cstddef>
#include <map>
#include <string>

struct CUfunc_st {
  std::string name;
  /// Of each parameter, and then 0.
  const std::size_t* parameterSizes = nullptr;
  /// Runs every thread of every block, one at a time. The arguments lie end to end.
  void (*run)(const char* arguments, unsigned blocks, unsigned threads) = nullptr;
};

namespace stand_in {

using Functions = std::map<std::string, CUfunc_st>;

/// Null if it does not compile. Each text is compiled once, and kept for good.
Functions* compileForHost(const std::string& source);

}  // namespace stand_in
