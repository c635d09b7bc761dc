// Compiled kernels, kept between processes.
//
// An entry appears whole or not at all, and holds its key and a checksum. One that is damaged, or
// belongs to another key, is a miss. A folder that cannot be used only costs time.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace nom::kernels::cuda {

class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}
  /// Below $NOM_CACHE_DIR, or else $XDG_CACHE_HOME/nomnigraph, or else ~/.cache/nomnigraph.
  static DiskCache ofUser();

  std::optional<std::string> find(std::string_view key) const;
  void keep(std::string_view key, std::string_view value) const;

 private:
  std::filesystem::path pathOf(std::string_view key) const;

  std::filesystem::path folder_;
};

}  // namespace nom::kernels::cuda
