// A line on the terminal that says what is being done, once that has taken a second.
#pragma once

#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <string>
#include <thread>

namespace nom::cli {

/// Whether it is a terminal that can clear a line and show colour.
bool takesEscapes(std::FILE* stream);

/// Does nothing unless standard error is such a terminal.
class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  /// An empty text takes the line away, so that something else can be printed.
  void show(std::string doing);

 private:
  void tick();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::string doing_;
  bool isShown_ = false;
  bool isDone_ = false;
  std::thread ticker_;
};

}  // namespace nom::cli
