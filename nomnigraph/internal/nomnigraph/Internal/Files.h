// Reading files without copying them, and writing them whole or not at all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "nomnigraph/Internal/Interrupts.h"

namespace nom {

/// A file's bytes, which stay readable for as long as a copy of `owner` lives.
struct FileBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;
  /// The device and the inode of a mapped file, and zeros for any other.
  std::pair<std::uint64_t, std::uint64_t> identity;
  bool isSnapshot = false;
};

/// Maps a file read-only. What cannot be mapped, such as a pipe, is read. A snapshot keeps its
/// bytes whatever happens to the file: a large one is a copy without a name in the temporary
/// folder.
FileBytes mapFile(const std::filesystem::path& path, bool isSnapshot = false);
/// If `owner` is that of a mapped file, lets these bytes leave the process's memory. They are read
/// again when they are needed.
void releasePages(const std::shared_ptr<const void>& owner, const void* start, std::size_t size);
/// Whether another file has taken the place of one that was mapped from `path`.
bool wasReplaced(const FileBytes& file, const std::filesystem::path& path);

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
  /// Waits until all bytes are on the disk.
  void sync();
  /// Waits until the names in the file's folder are on the disk.
  void syncFolder() const;
  /// Gives the file another name in the same folder to take on commit().
  void retarget(const std::filesystem::path& name);
  /// When it returns, the file and its name are on the disk.
  void commit();
  /// Whether the file has its name. A commit can fail after that, if the folder cannot be synced.
  bool isInPlace() const { return isInPlace_; }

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
  bool isInPlace_ = false;
};

/// Makes the writers of one folder take turns, in this process and across processes. It holds back
/// interrupts, so that the file `.nom.lock` goes again.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  InterruptHold hold_;
  std::filesystem::path path_;
  int descriptor_ = -1;
};

void writeFile(const std::filesystem::path& path, std::string_view bytes);

}  // namespace nom
