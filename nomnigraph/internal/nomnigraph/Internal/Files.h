// Reading files without copying them, and writing them whole or not at all.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "nomnigraph/Internal/Interrupts.h"

namespace nom {

/// A file's bytes, which stay readable for as long as a copy of `owner` lives.
struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
};

/// Maps a file read-only. What cannot be mapped, such as a pipe, is read.
FileBytes mapFile(const std::filesystem::path& path);

/// A file that takes the place of `path` on commit(). Until then `path` is untouched, and the old
/// file's mappings stay good even afterwards. Permissions are kept.
/// A device or a pipe has nothing to replace, and is written directly.
class AtomicFile {
 public:
  /// Where `path` is a symbolic link: whether its target is replaced, or the link itself.
  enum class Link : bool { Follow, Replace };

  explicit AtomicFile(const std::filesystem::path& path, Link link = Link::Follow);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::string_view bytes);
  std::size_t size() const { return size_; }
  /// Waits until all bytes are on the disk. A commit does so only if it replaces a file.
  void sync();
  void commit();

 private:
  void flush();
  void writeThrough(std::string_view bytes);
  [[noreturn]] void failWithErrno() const;

  std::optional<InterruptHold> hold_;  // from when there is a temporary name to remove
  std::filesystem::path path_;
  std::filesystem::path target_;     // empty when writing directly
  std::filesystem::path temporary_;  // empty while the file has no name
  std::string buffer_;
  std::size_t size_ = 0;
  int descriptor_ = -1;
  bool replaces_ = false;
};

void writeFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace nom
