#include "nomnigraph/Internal/Files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <thread>
#include <utility>

#include "nomnigraph/Internal/Fail.h"

namespace nom {
namespace fs = std::filesystem;
namespace {

constexpr std::size_t kBufferBytes = 1 << 18;

std::string lastError() { return std::generic_category().message(errno); }

struct Descriptor {
  explicit Descriptor(int opened) : number(opened) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number >= 0) ::close(number);
  }
  int number;
};

FileBytes readStream(int descriptor, const fs::path& path) {
  constexpr std::size_t kMostBytes = std::size_t{1} << 31;  // or /dev/zero would never end
  auto text = std::make_shared<std::string>();
  std::array<char, 1 << 16> chunk{};
  while (text->size() <= kMostBytes) {
    const ssize_t count = ::read(descriptor, chunk.data(), chunk.size());
    if (count == 0) return {*text, text};
    if (count < 0 && errno != EINTR) fail("cannot read {}: {}", path.string(), lastError());
    if (count > 0) text->append(chunk.data(), static_cast<std::size_t>(count));
  }
  fail("cannot read {}: a stream of more than 2 GiB; save it to a file first", path.string());
}

fs::path temporaryBeside(const fs::path& target) {
  static std::atomic<unsigned> counter = 0;
  return target.parent_path() / fmt::format(".nom-{}-{}.tmp", ::getpid(), counter++);
}

std::string pathOfDescriptor(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

/// A file with no name leaves nothing behind, even after a kill. Returns -1 where there are none.
int openUnnamed([[maybe_unused]] const fs::path& folder) {
#ifdef O_TMPFILE
  const int descriptor = ::open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0 || ::access(pathOfDescriptor(descriptor).c_str(), F_OK) == 0)
    return descriptor;
  ::close(descriptor);
#endif
  return -1;
}

std::pair<std::uint64_t, std::uint64_t> identityOf(const struct stat& status) {
  return {status.st_dev, status.st_ino};
}

struct Unmapper {
  std::size_t size;
  void operator()(void* memory) const { ::munmap(memory, size); }
};

std::shared_ptr<const void> mapped(int descriptor, std::size_t size, const fs::path& path) {
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED && errno == ENOMEM) fail("out of memory: cannot map {}", path.string());
  if (start == MAP_FAILED) fail("cannot read {}: {}", path.string(), lastError());
  return std::shared_ptr<void>(start, Unmapper{size});
}

std::shared_ptr<const void> mappedCopy(int descriptor, std::size_t size, const fs::path& path) {
  constexpr std::size_t kBetweenLooks = 1 << 25;
  std::string name = fs::temp_directory_path() / "nom-XXXXXX";
  const Descriptor copy(::mkostemp(name.data(), O_CLOEXEC));
  if (copy.number >= 0) ::unlink(name.c_str());
  for (std::size_t left = size; left > 0;) {
    const ssize_t count = copy.number < 0 ? -1
                                          : ::sendfile(copy.number, descriptor, nullptr,
                                                       std::min(left, kBetweenLooks));
    if (count == 0) fail("cannot read {}: it was cut short meanwhile", path.string());
    if (count < 0 && errno != EINTR) {
      fail("cannot copy {} into {}: {}; TMPDIR can name another folder", path.string(),
           fs::path(name).parent_path().string(), lastError());
    }
    if (count > 0) left -= static_cast<std::size_t>(count);
    Overseer::checkpoint();
  }
  return mapped(copy.number, size, path);
}

}  // namespace

FileBytes mapFile(const fs::path& path, bool isSnapshot) {
  constexpr std::size_t kLargestInMemory = 1 << 20;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status{};
  if (file.number < 0 || ::fstat(file.number, &status) != 0) {
    fail("cannot read {}: {}", path.string(), lastError());
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  FileBytes result;
  if (!S_ISREG(status.st_mode) || size <= (isSnapshot ? kLargestInMemory : 0)) {
    result = readStream(file.number, path);
  } else {
    result.owner = (isSnapshot ? mappedCopy : mapped)(file.number, size, path);
    result.bytes = {static_cast<const char*>(result.owner.get()), size};
  }
  if (S_ISREG(status.st_mode) && size > 0) result.identity = identityOf(status);
  result.isSnapshot = isSnapshot;
  return result;
}

void releasePages(const std::shared_ptr<const void>& owner, const void* start, std::size_t size) {
  static const auto kPage = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<std::uintptr_t>(start),
             first = (address + kPage - 1) / kPage * kPage, end = (address + size) / kPage * kPage;
  if (first < end && std::get_deleter<Unmapper>(owner))
    ::madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
}

bool wasReplaced(const FileBytes& file, const fs::path& path) {
  struct stat status{};
  return file.identity.second != 0 && ::stat(path.c_str(), &status) == 0 &&
         identityOf(status) != file.identity;
}

AtomicFile::AtomicFile(const fs::path& path, Link link) : path_(path) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) failWithErrno();
    return;
  }
  std::error_code error;
  target_ = fs::absolute(path, error);
  if (!error && link == Link::Follow) target_ = fs::weakly_canonical(target_, error);
  if (error) fail("cannot write {}: {}", path.string(), error.message());
  descriptor_ = openUnnamed(target_.parent_path());
  if (descriptor_ < 0) hold_.emplace();
  while (descriptor_ < 0) {
    temporary_ = temporaryBeside(target_);
    descriptor_ = ::open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor_ < 0 && errno != EEXIST) failWithErrno();
  }
  if (exists) ::fchmod(descriptor_, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  ::close(descriptor_);
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  size_ += bytes.size();
  if (buffer_.size() + bytes.size() > kBufferBytes) flush();
  if (bytes.size() > kBufferBytes) {
    writeThrough(bytes);
  } else {
    buffer_ += bytes;
  }
}

void AtomicFile::sync() {
  flush();
  if (!target_.empty() && ::fsync(descriptor_) != 0) failWithErrno();
}

void AtomicFile::syncFolder() const {
  // Some folders cannot be read, and some file systems cannot sync one.
  const Descriptor folder(
      ::open(target_.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.number < 0 || ::fsync(folder.number) == 0 || errno == EINVAL || errno == ENOTSUP)
    return;
  fail("{} may not survive a power cut: {}", path_.string(), lastError());
}

void AtomicFile::retarget(const fs::path& name) {
  path_.replace_filename(name);
  target_.replace_filename(name);
}

void AtomicFile::commit() {
  sync();
  if (target_.empty()) return;
  if (!hold_) hold_.emplace();
  while (temporary_.empty()) {
    fs::path name = temporaryBeside(target_);
    const std::string source = pathOfDescriptor(descriptor_);
    if (::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
      temporary_ = std::move(name);
    } else if (errno != EEXIST) {
      failWithErrno();
    }
  }
  if (::rename(temporary_.c_str(), target_.c_str()) != 0) failWithErrno();
  temporary_.clear();
  isInPlace_ = true;
  syncFolder();
  hold_.reset();
}

void AtomicFile::flush() {
  writeThrough(buffer_);
  buffer_.clear();
}

void AtomicFile::writeThrough(std::string_view bytes) {
  constexpr std::size_t kBetweenLooks = 1 << 23;
  while (!bytes.empty()) {
    if (isInterrupted()) fail("cannot write {}: interrupted", path_.string());
    Overseer::checkpoint();
    const ssize_t count = ::write(descriptor_, bytes.data(), std::min(bytes.size(), kBetweenLooks));
    if (count < 0 && errno != EINTR) failWithErrno();
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
#ifdef SYNC_FILE_RANGE_WRITE
    // The disk starts on these bytes now, which leaves the final sync little to wait for.
    if (!target_.empty()) ::sync_file_range(descriptor_, 0, 0, SYNC_FILE_RANGE_WRITE);
#endif
  }
}

void AtomicFile::failWithErrno() const {
  const std::string cause = errno == ENOENT ? "its folder does not exist" : lastError();
  fail("cannot write {}: {}", path_.string(), cause);
}

FolderLock::FolderLock(const fs::path& folder) : path_(folder / ".nom.lock") {
  while (!isInterrupted()) {
    Descriptor file(::open(path_.c_str(), O_CREAT | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0666));
    // Another user's lock can be taken without writing to it.
    if (file.number < 0 && errno == EACCES)
      file.number = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    const bool isTaken = file.number >= 0 && ::flock(file.number, LOCK_EX | LOCK_NB) == 0;
    // Where a file system has no locks, the user has to keep writers apart.
    const bool hasNoLocks = !isTaken && (errno == ENOSYS || errno == ENOLCK || errno == ENOTSUP);
    if (!isTaken && !hasNoLocks && errno != EWOULDBLOCK)
      fail("cannot lock {}: {}", path_.string(), lastError());
    // The last holder removes the file, and a lock on a removed one keeps nobody out.
    struct stat held{}, named{};
    if (hasNoLocks ||
        (isTaken && ::fstat(file.number, &held) == 0 && ::stat(path_.c_str(), &named) == 0 &&
         identityOf(held) == identityOf(named))) {
      descriptor_ = std::exchange(file.number, -1);
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  fail("cannot lock {}: interrupted", path_.string());
}

FolderLock::~FolderLock() {
  ::unlink(path_.c_str());
  ::close(descriptor_);
}

void writeFile(const fs::path& path, std::string_view bytes) {
  AtomicFile file(path);
  file.write(bytes);
  file.commit();
}

}  // namespace nom
