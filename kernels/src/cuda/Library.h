// A shared library of NVIDIA's, opened at run time. It is never closed: these libraries leave
// threads and exit handlers behind.
#pragma once

#include <string>
#include <vector>

// Declares a pointer to a function of the `library` in scope. NVIDIA's headers turn a name into
// that of its current version (cuMemAlloc_v2), so the symbol and its type always belong together.
// NOLINTBEGIN(bugprone-macro-parentheses): it is a name that is declared
#define NOM_CUDA_FUNCTION(name) \
  decltype(&::name) name = library.find<decltype(&::name)>(NOM_CUDA_QUOTED(name))
// NOLINTEND(bugprone-macro-parentheses)
#define NOM_CUDA_QUOTED(name) #name

namespace nom::kernels::cuda {

/// The oldest major version of CUDA that can be used.
inline constexpr int kOldestCuda = 12;

/// "" if it is not set.
std::string environment(const char* variable);

class Library {
 public:
  /// Opens the file that `variable` names or, if it is not set, the first of `files` that opens.
  /// Throws "`what` was not found", and why.
  Library(const std::string& what, const char* variable, std::vector<std::string> files);

  /// Where a library of the toolkit, such as "nvrtc", may be. Versions that a driver for CUDA
  /// `driverMajor` can serve come first.
  static std::vector<std::string> toolkitFiles(const std::string& name, int driverMajor);

  /// Throws if there is no such symbol.
  template <typename Pointer>
  Pointer find(const char* symbol) const {
    return reinterpret_cast<Pointer>(address(symbol));
  }
  /// Opens a file in this library's folder, if it is there, so that the library finds it by name.
  void openNeighbour(const std::string& name) const;
  const std::string& file() const { return file_; }

 private:
  void* address(const char* symbol) const;

  std::string file_;
  void* handle_ = nullptr;
};

}  // namespace nom::kernels::cuda
