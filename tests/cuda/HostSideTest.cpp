// The parts of the CUDA back end that need no device: planning launches, and the disk cache.
#include <atomic>
#include <cstring>
#include <thread>

#include "../../kernels/src/cuda/DiskCache.h"
#include "../../kernels/src/cuda/Launch.h"
#include "../../kernels/src/cuda/Library.h"
#include "Harness.h"
#include "nomnigraph/Internal/Files.h"
#include "nomnigraph/Internal/Text.h"

using namespace nom;
using namespace nom::kernels;
using namespace nom::kernels::cuda;
using namespace nom::test;

namespace {

/// The launches of a + b in float32, where `a` may be the first half of a split along axis 1.
std::vector<Launch> launchesOf(const Shape& a, const Shape& b, bool splits = false) {
  const std::array types{DType::Float32, DType::Float32};
  Program program = programOf(*repr::NeuralNetOperator::create(repr::operatorNamed("Add")), types);
  if (splits) program.loads[0].views = {Part{.axis = 1, .count = 2}};
  const Binding binding = kernels::bind(program, std::array{&a, &b}).value();
  return planLaunches(program, Layout(program, Type()), binding, std::array<Address, 2>{256, 512},
                      std::array<Address, 1>{1024}, {.mostBlocks = UINT32_MAX});
}

Names entriesOf(const std::vector<Launch>& launches) {
  Names names;
  for (const Launch& launch : launches) names.emplace_back(kElementEntries[launch.entry].name);
  return names;
}

/// One of the 32-bit fields that follow the three addresses.
std::uint32_t fieldOf(const Launch& launch, std::size_t index) {
  std::uint32_t value = 0;
  std::memcpy(&value, launch.arguments.data() + 3 * sizeof(Address) + 4 * index, sizeof value);
  return value;
}

}  // namespace

TEST_CASE("packs are used wherever they stay inside a row") {
  CHECK(launchesOf({0, 4}, {4}).empty());
  CHECK(entriesOf(launchesOf({3, 8}, {8})) == Names{"nom_packed32"});
  CHECK(entriesOf(launchesOf({4, 7}, {7})) == Names{"nom_single32"});
  CHECK(entriesOf(launchesOf({4, 7}, {4, 7})) == Names{"nom_packed32"});
  CHECK(entriesOf(launchesOf({100'001}, {})) == Names{"nom_packed32", "nom_single32"});

  constexpr std::size_t kAligned = 4;
  CHECK(fieldOf(launchesOf({3, 8}, {8})[0], kAligned) == 0b11);
  CHECK(fieldOf(launchesOf({3, 8}, {3, 1})[0], kAligned) == 0b01);
}

TEST_CASE("indices have 64 bits once an element's number or offset needs them") {
  CHECK(entriesOf(launchesOf({INT32_MAX - 3}, {})) == Names{"nom_packed32"});
  CHECK(entriesOf(launchesOf({1 << 16, 1}, {1 << 15})) == Names{"nom_packed64"});
  CHECK(entriesOf(launchesOf({3 << 26, 16}, {8}, true)) == Names{"nom_packed64"});
  CHECK(launchesOf({INT32_MAX - 3}, {})[0].blocks == 65535);
}

TEST_CASE("dividing by multiplication is exact up to the largest 32-bit index") {
  for (const std::int64_t extent : {2, 3, 7, 641, 1 << 16, 65537, 715827882, INT32_MAX / 2}) {
    const Launch launch = launchesOf({2, 1}, {extent})[0];
    REQUIRE(fieldOf(launch, 5) == extent);
    const std::uint64_t magic = fieldOf(launch, 6);
    const std::int64_t last = INT32_MAX / extent * extent;
    for (const std::int64_t index : {0L, extent - 1, extent, last - 1, last, 0L + INT32_MAX}) {
      const auto sum = static_cast<std::uint32_t>((magic * index >> 32) + index);
      CHECK((sum >> fieldOf(launch, 7)) == index / extent);
    }
  }
}

TEST_CASE("the libraries of NVIDIA's wheels are looked for in the active environment") {
  const Scratch scratch;
  std::filesystem::create_directories(scratch / "lib/python3.12");
  Environment environment;
  environment.set("VIRTUAL_ENV", scratch / "");
  const std::string files = join(Library::toolkitFiles("nvrtc", 13), " ");
  CHECK_HAS(files, "/lib/python3.12/site-packages/nvidia/cu13/lib/libnvrtc.so.13");
  CHECK_HAS(files, "/lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
}

TEST_CASE("a cache entry that is damaged anywhere is a miss, and is replaced") {
  const Scratch scratch;
  const DiskCache cache(scratch / "cache");
  CHECK(!cache.find("key"));
  cache.keep("key", "value");
  CHECK(cache.find("key") == "value");
  CHECK(!cache.find("other key"));

  const std::filesystem::path path = *std::filesystem::directory_iterator(scratch / "cache");
  const std::string whole(mapFile(path).bytes);
  for (std::size_t at = 0; at < whole.size(); at += 3) {
    std::string flipped = whole;
    flipped[at] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
      writeFile(path, damaged);
      CHECK(!cache.find("key"));
    }
  }
  cache.keep("key", "value");
  CHECK(cache.find("key") == "value");
}

TEST_CASE("a cache that cannot be written keeps nothing, and is no error") {
  const Scratch scratch;
  const DiskCache cache(scratch.write("file", "") / "cache");
  cache.keep("key", "value");
  CHECK(!cache.find("key"));
}

TEST_CASE("a reader of the cache never sees half of what others write") {
  const Scratch scratch;
  const DiskCache cache(scratch / "cache");
  const std::string first(200'000, 'a'), second(100'000, 'b');
  cache.keep("key", first);
  std::atomic<int> bad = 0;
  const auto work = [&](const std::string& value) {
    for (int round = 0; round < 10; ++round) {
      cache.keep("key", value);
      const std::optional<std::string> found = cache.find("key");
      if (found != first && found != second) ++bad;
    }
  };
  std::thread other(work, second);
  work(first);
  other.join();
  CHECK(bad == 0);
}
