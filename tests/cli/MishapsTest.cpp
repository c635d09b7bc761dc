// Kills, Ctrl-C, full disks and the lack of memory.
#include <fmt/core.h>

#include <csignal>
#include <thread>

#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Onnx.h"
#include "support/Modules.h"
#include "support/Paths.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

namespace fs = std::filesystem;
using namespace converters;

std::string withFaults() {
  return fmt::format(
      "env --default-signal=INT ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 "
      "LD_PRELOAD='{}/tests/cli/libfaults.so'",
      buildFolder());
}

/// m.onnx, and m.onnx.data with two weights. Cleaning drops the first, so the second moves, and one
/// version's graph with the other's data has wrong weights.
struct ModelWithData : Scratch {
  ModelWithData() {
    repr::NNModule module;
    repr::Builder builder(module);
    const repr::NodeRef x = builder.input("x", type("f32[300]"));
    repr::NodeRef sum;
    for (const std::uint64_t seed : {1, 2})
      sum = builder.op("Add", {x, builder.constant(randomTensor(DType::Float32, {300}, seed))});
    builder.output(sum);
    module.info.dataFiles = {"elsewhere"};
    saveModel(module, *this / "m.onnx");
  }

  std::string withWeights() const { return serializeOnnx(loadModel(*this / "m.onnx")); }
  std::ptrdiff_t fileCount() const {
    return std::distance(fs::directory_iterator(*this / "."), {});
  }

  Outcome clean(const std::string& fault = "") const {
    // The shell waits, so that a signal becomes an exit status.
    return run(fmt::format("{} {} nom opt m.onnx -o m.onnx --passes rules,clean; exit $?",
                           withFaults(), fault));
  }
};

/// Has the fault strike each step in turn. After each, the model must be the old or the new one.
template <typename Check>
void atEveryStep(const std::string& fault, const Check& check) {
  const ModelWithData undisturbed;
  const std::string before = undisturbed.withWeights();
  REQUIRE(undisturbed.clean().status == 0);
  const std::string after = undisturbed.withWeights();
  REQUIRE(after.size() < before.size() - 1000);
  int oldOnes = 0, newOnes = 0;
  for (int step = 1;; ++step) {
    CAPTURE(step);
    const ModelWithData folder;
    const Outcome done = folder.clean(fmt::format("FAULT_AT={} {}", step, fault));
    if (done.err.find("(fault)") == std::string::npos) break;
    const std::string found = folder.withWeights();
    CHECK((found == before || found == after));
    ++(found == before ? oldOnes : newOnes);
    check(folder, done, found == before);
  }
  CHECK(oldOnes > 0);
  CHECK(newOnes > 0);
}

TEST_CASE("a kill at any step of a write leaves a whole model with its own weights") {
  atEveryStep("FAULT_SIGNAL=9", [](const ModelWithData&, const Outcome& done, bool) {
    CHECK(done.status == 128 + SIGKILL);
  });
}

TEST_CASE("Ctrl-C at any step of a write leaves no file but the model and its data") {
  for (const std::string named : {"0", "1"}) {
    atEveryStep("FAULT_SIGNAL=2 FAULT_NAMED=" + named,
                [](const ModelWithData& folder, const Outcome& done, bool) {
                  CHECK(done.status == 128 + SIGINT);
                  CHECK(folder.has("m.onnx.data"));
                  CHECK(folder.fileCount() == 2);
                });
  }
}

TEST_CASE("a full disk at any step of a write is an error exactly if the old model stays") {
  atEveryStep("", [](const ModelWithData& folder, const Outcome& done, bool isOld) {
    // A folder that cannot be synced is the one error that comes after the switch.
    const bool isUnsynced =
        done.err.find("m.onnx may not survive a power cut") != std::string::npos;
    CHECK(done.status == (isOld || isUnsynced ? 1 : 0));
    if (isOld) CHECK_HAS(done.err, "No space left on device");
    // If only renaming the new data failed, the old data is still there.
    CHECK(folder.fileCount() <= (isOld ? 2 : 3));
  });
}

TEST_CASE("a new file is no success until it and its folder are on the disk") {
  const ModelWithData folder;
  saveModel(moduleOf("x f32[2]", "-x"), folder / "small.onnx");
  const auto withFaultAt = [&](int step) {
    return folder.run(
        fmt::format("{} FAULT_AT={} nom opt small.onnx -o new.onnx", withFaults(), step));
  };
  // The steps are a write, the file's sync, a link, a rename and the folder's sync.
  CHECK(withFaultAt(2).status == 1);
  CHECK_FALSE(folder.has("new.onnx"));
  CHECK_HAS(withFaultAt(5).err, "new.onnx may not survive a power cut");
}

TEST_CASE("of two writers at once, one leaves its graph with its own weights") {
  const ModelWithData folder;
  REQUIRE(folder.run("nom opt m.onnx -o a.onnx --passes none && nom opt m.onnx -o b.onnx").status ==
          0);
  const auto whole = [&](const char* name) { return serializeOnnx(loadModel(folder / name)); };
  const repr::NNModule a = loadModel(folder / "a.onnx"), b = loadModel(folder / "b.onnx");
  for (int round = 0; round < 20; ++round) {
    std::jthread first([&] { saveModel(a, folder / "m.onnx"); });
    std::jthread second([&] { saveModel(b, folder / "m.onnx"); });
    const std::string meanwhile = whole("m.onnx");
    CHECK((meanwhile == whole("a.onnx") || meanwhile == whole("b.onnx")));
  }
  CHECK(folder.fileCount() == 6);
}

TEST_CASE("new weights are as private as the old ones, and a missing folder changes nothing") {
  const ModelWithData folder;
  const std::string before = folder.withWeights();
  CHECK_HAS(folder.run("nom opt m.onnx -o gone/m.onnx").err, "its folder does not exist");
  CHECK(folder.withWeights() == before);
  CHECK(folder.run("chmod 600 m.*; nom opt m.onnx -o m.onnx >/dev/null; stat -c %a *").out ==
        "600\n600\n");
}

TEST_CASE("an input that is cut short while it is in use is a message") {
  const ModelWithData folder;
  fs::create_directory(folder / "data");
  saveTensor({"x", randomTensor(DType::Float32, {300}, 3)}, folder / "x.pb");
  // Opening the pipe waits until `nom` has mapped the model, and wants its input.
  const Outcome done = folder.run(
      "mkfifo data/input_0.pb; nom run m.onnx --data data --json & "
      "{ : >m.onnx.data; cat x.pb; } >data/input_0.pb; wait $!");
  CHECK(done.status == 1);
  CHECK_HAS(done.out, "\"error\": \"an input file was cut short");
}

// A sanitizer has its own allocator, and needs terabytes of addresses.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("running out of memory is a message") {
  const Scratch folder;
  saveModel(moduleOf("x f32[]", "Expand(x, [1048576, 1073741824])"), folder / "huge.onnx");
  saveTensor({"", tensor("f32[]", {1})}, folder / "x.npy");
  const Outcome done = folder.run("nom run huge.onnx --input x=x.npy --json");
  CHECK(done.status == 1);
  CHECK_HAS(done.out, "memory");

  // That is room for the program, but not for the result.
  saveModel(moduleOf("x f64[5000,1]", "MatMul(x, Transpose(x))"), folder / "product.onnx");
  const std::string limited = "ulimit -v 150000; timeout 60 nom ";
  CHECK(folder.run(limited + "info product.onnx").status == 0);
  const Outcome product = folder.run(limited + "bench product.onnx --repeat 1");
  CHECK(product.status == 1);
  CHECK_HAS(product.err, "memory");
}

TEST_CASE("work goes on with fewer threads if there is no room for all") {
  const Scratch folder;
  saveModel(moduleOf("x f32[1000,1000]", "Tanh(x)"), folder / "m.onnx");
  const std::string limits = "ulimit -s 400000; ulimit -v 1000000; ";
  CHECK(folder.run(limits + "nom bench m.onnx --repeat 1 --threads 8").status == 0);
}
#endif

}  // namespace
}  // namespace nom::test
