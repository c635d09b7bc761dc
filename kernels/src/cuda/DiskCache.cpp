#include "DiskCache.h"

#include "Library.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Representations/Values.h"

namespace nom::kernels::cuda {
namespace {

namespace fs = std::filesystem;

/// What stands before the value. Its length does not depend on the value.
std::string heading(std::string_view key, std::string_view value) {
  return fmt::format("nomnigraph kernel {:016x} {:016x}\n{}", repr::hashName(value), key.size(),
                     key);
}

}  // namespace

DiskCache DiskCache::ofUser() {
  if (const fs::path own = environment("NOM_CACHE_DIR"); !own.empty())
    return DiskCache(own / "cuda");
  if (const fs::path all = environment("XDG_CACHE_HOME"); all.is_absolute())
    return DiskCache(all / "nomnigraph/cuda");
  const fs::path home = environment("HOME");
  return DiskCache(home.empty() ? home : home / ".cache/nomnigraph/cuda");
}

fs::path DiskCache::pathOf(std::string_view key) const {
  return folder_ / fmt::format("{:016x}.kernel", repr::hashName(key));
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  std::error_code ignored;
  if (folder_.empty() || !fs::is_regular_file(pathOf(key), ignored)) return std::nullopt;
  try {
    const FileBytes file = mapFile(pathOf(key));
    const std::size_t start = heading(key, "").size();
    if (file.bytes.size() < start) return std::nullopt;
    std::string value(file.bytes.substr(start));
    if (file.bytes.starts_with(heading(key, value))) return value;
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

void DiskCache::keep(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  // Whatever else has that name must be neither followed nor written into.
  if (!fs::is_regular_file(fs::symlink_status(pathOf(key), ignored)))
    fs::remove(pathOf(key), ignored);
  try {
    writeFile(pathOf(key), heading(key, value).append(value));
  } catch (const Error&) {
    return;  // the next process compiles it again
  }
}

}  // namespace nom::kernels::cuda
