// The C++ side of arrays.py. Prints the least time of a call, in seconds.
//
//   arrays add            an eager add of 16 floats
//   arrays lstm FOLDER    the LSTM cell under jit, on FOLDER/input_K.pb
//   arrays grad FOLDER    the gradients of its weights under jit
//   arrays eager FOLDER   the same without jit
#include <chrono>
#include <iostream>

#include "../examples/arrays/LstmCell.h"

namespace {

/// Over half a second, in batches of `batch` calls.
template <typename Work>
double leastSeconds(int batch, const Work& work) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::milliseconds(500); Clock::now() < end;) {
    const auto start = Clock::now();
    for (int call = 0; call < batch; ++call) work();
    least = std::min<decltype(least)>(least, Clock::now() - start);
  }
  return least.count() / batch;
}

/// One call at a time, as `nom bench` has it.
template <typename F>
double secondsOnCell(const F& f, const std::string& folder) {
  std::vector<nom::Array> in;
  while (in.size() < 5)
    in.push_back(nom::loadArray(folder + "/input_" + std::to_string(in.size()) + ".pb"));
  const auto once = [&] { return f(in[0], in[1], in[2], in[3], in[4]); };
  // The first call traces and is not fused, so it must not be the one that counts.
  once();
  return leastSeconds(1, once);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto loss = [](const auto&... in) { return sum(std::get<0>(demo::lstmStep(in...))); };
  if (words.size() == 1 && words[0] == "add") {
    const nom::Array a = nom::arange(16, nom::DType::Float32), b = a * 2;
    std::cout << leastSeconds(1000, [&] { return a + b; }) << '\n';
  } else if (words.size() == 2 && words[0] == "lstm") {
    std::cout << secondsOnCell(nom::jit(demo::lstmStep), words[1]) << '\n';
  } else if (words.size() == 2 && words[0] == "eager") {
    std::cout << secondsOnCell(nom::grad<3, 4>(loss), words[1]) << '\n';
  } else if (words.size() == 2 && words[0] == "grad") {
    std::cout << secondsOnCell(nom::grad<3, 4>(nom::jit(loss)), words[1]) << '\n';
  } else {
    throw nom::Error("usage: arrays add | arrays lstm|grad|eager FOLDER");
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
