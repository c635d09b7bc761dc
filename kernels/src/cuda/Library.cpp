#include "Library.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "nomnigraph/Internal/Fail.h"

namespace nom::kernels::cuda {

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value ? value : "";
}

namespace {

/// Where pip may have put NVIDIA's wheels: beside the Python package that this code is a part of,
/// and in the environment that is active.
std::vector<std::filesystem::path> pythonPackages() {
  std::vector<std::filesystem::path> folders;
  Dl_info self{};
  if (::dladdr(reinterpret_cast<void*>(&environment), &self) != 0) {
    const std::filesystem::path folder = std::filesystem::path(self.dli_fname).parent_path();
    if (folder.is_absolute() && folder.filename() == "nomnigraph")
      folders.push_back(folder.parent_path());
  }
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    if (environment(variable).empty()) continue;
    std::error_code ignored;
    for (const auto& entry :
         std::filesystem::directory_iterator(environment(variable) + "/lib", ignored)) {
      if (entry.path().filename().string().starts_with("python3"))
        folders.push_back(entry.path() / "site-packages");
    }
  }
  return folders;
}

}  // namespace

Library::Library(const std::string& what, const char* variable, std::vector<std::string> files) {
  if (const std::string named = environment(variable); !named.empty()) files = {named};
  std::string why;
  for (const std::string& file : files) {
    handle_ = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    file_ = file;
    if (handle_) return;
    if (const char* error = ::dlerror(); error && why.empty()) why = error;
  }
  fail("{} was not found ({}); install it, or name its file in {}", what, why, variable);
}

std::vector<std::string> Library::toolkitFiles(const std::string& name, int driverMajor) {
  std::vector<int> majors{13, kOldestCuda};
  std::ranges::stable_partition(majors, [&](int major) { return major <= driverMajor; });
  std::vector<std::string> folders{""};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    if (const std::string root = environment(variable); !root.empty())
      folders.push_back(root + "/lib64/");
  }
  folders.emplace_back("/usr/local/cuda/lib64/");

  std::vector<std::string> files;
  for (const int major : majors) {
    const std::string file = fmt::format("lib{}.so.{}", name, major);
    for (const std::string& folder : folders) files.push_back(folder + file);
    // The wheels for CUDA 12 have a folder each, and later ones share one.
    const std::string wheel = major > 12        ? fmt::format("cu{}", major)
                              : name == "nvrtc" ? "cuda_nvrtc"
                                                : name;
    for (const std::filesystem::path& packages : pythonPackages())
      files.push_back(packages / "nvidia" / wheel / "lib" / file);
  }
  return files;
}

void Library::openNeighbour(const std::string& name) const {
  const std::filesystem::path folder = std::filesystem::path(file_).parent_path();
  std::error_code ignored;
  if (!folder.empty() && std::filesystem::exists(folder / name, ignored))
    ::dlopen((folder / name).c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* Library::address(const char* symbol) const {
  void* found = ::dlsym(handle_, symbol);
  if (!found) fail("{} has no function {}: it is too old, or another library", file_, symbol);
  return found;
}

}  // namespace nom::kernels::cuda
