// Preloaded into `nom`, to stop it at one step of writing its files:
//
//   FAULT_AT=N         the Nth write, sync, link or rename, from 1
//   FAULT_SIGNAL=S     is preceded by this signal; without it, the step fails for lack of space
//   FAULT_NAMED=1      as on a file system that has no unnamed files
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace {

int setting(const char* name) {
  const char* text = std::getenv(name);
  return text ? std::atoi(text) : 0;
}

bool fails() {
  static int step = 0;
  if (++step != setting("FAULT_AT")) return false;
  constexpr std::string_view kNote = "(fault)\n";
  ::syscall(SYS_write, STDERR_FILENO, kNote.data(), kNote.size());
  if (const int signal = setting("FAULT_SIGNAL")) return ::kill(::getpid(), signal) != 0;
  errno = ENOSPC;
  return true;
}

/// Libraries and sanitizers write to pipes, which have no position.
bool isFile(int descriptor) {
  return descriptor > STDERR_FILENO && ::lseek(descriptor, 0, SEEK_CUR) >= 0;
}

}  // namespace

extern "C" {

ssize_t write(int descriptor, const void* bytes, size_t size) {
  return isFile(descriptor) && fails() ? -1 : ::syscall(SYS_write, descriptor, bytes, size);
}

int fsync(int /*descriptor*/) { return fails() ? -1 : 0; }

int linkat(int fromFolder, const char* from, int toFolder, const char* to, int flags) noexcept {
  return fails() ? -1
                 : static_cast<int>(::syscall(SYS_linkat, fromFolder, from, toFolder, to, flags));
}

int link(const char* from, const char* to) noexcept {
  return linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int rename(const char* from, const char* to) noexcept {
  return fails() ? -1 : ::renameat(AT_FDCWD, from, AT_FDCWD, to);
}

int access(const char* path, int mode) noexcept {
  const bool isHidden = setting("FAULT_NAMED") && std::string_view(path).starts_with("/proc/self/");
  return ::faccessat(AT_FDCWD, isHidden ? "" : path, mode, 0);
}
}
