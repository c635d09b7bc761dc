#include "Progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <system_error>
#include <utility>

namespace nom::cli {
namespace {

constexpr const char* kClearLine = "\r\x1b[K";

}  // namespace

bool takesEscapes(std::FILE* stream) {
  const char* terminal = std::getenv("TERM");
  return ::isatty(::fileno(stream)) != 0 && (!terminal || std::string_view(terminal) != "dumb");
}

Progress::Progress() {
  try {
    if (takesEscapes(stderr)) ticker_ = std::thread(&Progress::tick, this);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the work goes on unseen
  }
}

Progress::~Progress() {
  show("");
  {
    const std::scoped_lock lock(mutex_);
    isDone_ = true;
  }
  wake_.notify_one();
  if (ticker_.joinable()) ticker_.join();
}

void Progress::show(std::string doing) {
  const std::scoped_lock lock(mutex_);
  doing_ = std::move(doing);
  if (doing_.empty() && std::exchange(isShown_, false)) std::fputs(kClearLine, stderr);
}

void Progress::tick() {
  std::unique_lock lock(mutex_);
  for (int seconds = 1; !wake_.wait_for(lock, std::chrono::seconds(1), [&] { return isDone_; });
       ++seconds) {
    if (doing_.empty()) continue;
    std::fputs(fmt::format("{}{}... {} s", kClearLine, doing_, seconds).c_str(), stderr);
    isShown_ = true;
  }
}

}  // namespace nom::cli
