// Weights in files beside the model.
#include "Protobuf.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Converters/Onnx.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;
using namespace converters;

TEST_CASE("external weights are found beside the model, and nowhere else") {
  const Scratch scratch;
  std::filesystem::create_directory(scratch / "in");
  scratch.write("outside.bin", std::string(8, '\0'));
  std::filesystem::create_symlink(scratch / "outside.bin", scratch / "in/link.bin");
  const auto load = [&](const std::string& location) {
    return loadModel(scratch.write(
        "in/m.onnx", model(node("Add", {"x", "w"}, "y") + weight(external(location)))));
  };
  scratch.write("in/w.bin", bytesOf(tensor("f32[2]", {3, 4})));
  CHECK(show(load("w.bin")) == "Add(x, [3, 4])");
  CHECK_FAILS(load("../outside.bin"), "outside the model's folder");
  CHECK_FAILS(load("link.bin"), "outside the model's folder");
  CHECK_FAILS(load("gone.bin"), "'gone.bin' cannot be read");
  CHECK_FAILS(load(scratch / "outside.bin"), "outside the model's folder");
  CHECK_FAILS(load(std::string("w.bin\0x", 7)), "names no file");
  std::filesystem::create_directory_symlink("..", scratch / "in/up");
  CHECK_FAILS(load("up/outside.bin"), "outside the model's folder");
}

TEST_CASE("a model in a download cache loads, and saving over it leaves the cache's files alone") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  fs::create_directories(scratch / "blobs");
  fs::create_directories(scratch / "snapshots/main");
  const std::string graph = model(node("Neg", {"x"}, "y") + weight(external("m.onnx.data"), 600));
  const std::string data = bytesOf(randomTensor(DType::Float32, {600}, 1));
  scratch.write("blobs/1a", graph);
  scratch.write("blobs/2b", data);
  const fs::path path = scratch / "snapshots/main/m.onnx";
  fs::create_symlink("../../blobs/1a", path);
  fs::create_symlink("../../blobs/2b", scratch / "snapshots/main/m.onnx.data");
  CHECK(serializeOnnx(loadModel(path)).find(data) != std::string::npos);

  saveModel(loadModel(path), path);
  CHECK(serializeOnnx(loadModel(path)).find(data) != std::string::npos);
  CHECK(scratch.read("blobs/1a") == graph);
  CHECK(scratch.read("blobs/2b") == data);
  CHECK(std::distance(fs::directory_iterator(path.parent_path()), {}) == 2);

  fs::create_symlink(path, scratch / "alone.onnx");
  CHECK(serializeOnnx(loadModel(scratch / "alone.onnx")).find(data) != std::string::npos);
}

TEST_CASE("saving a model with external weights spares those of the model that it came from") {
  const Scratch scratch;
  const TensorData weights = randomTensor(DType::Float32, {600}, 1);
  scratch.write("out.onnx.data", "pad!" + bytesOf(weights));
  const std::string place =
      external("out.onnx.data") + field(13, field(1, "offset") + field(2, "4"));
  scratch.write("in.onnx", model(node("Neg", {"x"}, "y") + weight(place, 600)));
  const auto weightsOf = [&](const char* name) {
    const NNModule module = loadModel(scratch / name);
    for (const NodeRef each : module.dataFlow.getMutableNodes()) {
      if (nn::is<Tensor>(each) && nn::getConstant(each)) return *nn::getConstant(each);
    }
    return TensorData();
  };

  saveModel(loadModel(scratch / "in.onnx"), scratch / "out.onnx");
  CHECK(weightsOf("in.onnx") == weights);
  CHECK(weightsOf("out.onnx") == weights);
  for (int round = 0; round < 2; ++round)
    saveModel(loadModel(scratch / "in.onnx"), scratch / "in.onnx");
  CHECK(weightsOf("in.onnx") == weights);
  CHECK(scratch.has("in.onnx.data"));
  CHECK_FALSE(scratch.has("in.onnx.1.data"));
}

/// A model whose weights are external when it is saved.
NNModule withWeights(std::uint64_t seed) {
  NNModule module;
  Builder b(module);
  const Val x = b.input("x", type("f32[300]"));
  b.output(x * b.constant(randomTensor(DType::Float32, {300}, seed)) +
               b.constant(randomTensor(DType::Float32, {300}, 0)),
           "y");
  module.info.dataFiles = {"elsewhere"};
  return module;
}

TEST_CASE("a data file that another model uses is never replaced") {
  for (const std::string command : {"mv m.onnx other.onnx", "cp m.onnx m.bak",
                                    "ln m.onnx twin.onnx", "mkdir away; mv m.onnx away"}) {
    INFO(command);
    const Scratch scratch;
    saveModel(withWeights(1), scratch / "m.onnx");
    const std::string first = scratch.read("m.onnx.data");
    REQUIRE(scratch.run(command).status == 0);
    for (const std::uint64_t seed : {2, 3}) {
      CHECK(saveModel(withWeights(seed), scratch / "m.onnx") == scratch / "m.onnx.1.data");
      CHECK(show(loadModel(scratch / "m.onnx")) == show(withWeights(seed)));
    }
    CHECK(scratch.read("m.onnx.data") == first);
    CHECK_FALSE(scratch.has("m.onnx.2.data"));
  }
}

TEST_CASE("a model in a folder above counts as a user of a data file") {
  const Scratch scratch;
  std::filesystem::create_directory(scratch / "in");
  saveModel(withWeights(1), scratch / "in/m.onnx");
  CHECK(saveModel(withWeights(2), scratch / "in/m.onnx") == scratch / "in/m.onnx.data");
  scratch.write("top.onnx", model(node("Neg", {"x"}, "y") + weight(external("in/m.onnx.data"))));
  CHECK(saveModel(withWeights(3), scratch / "in/m.onnx") == scratch / "in/m.onnx.1.data");
}

TEST_CASE("each external tensor starts on a page") {
  const Scratch scratch;
  saveModel(withWeights(1), scratch / "m.onnx");
  const Feeds feeds{{"x", randomTensor(DType::Float32, {300}, 5)}};
  CHECK(scratch.read("m.onnx.data").size() == 4096 + 1200);
  CHECK(difference(evaluate(loadModel(scratch / "m.onnx"), feeds),
                   evaluate(withWeights(1), feeds)) == "");
}

TEST_CASE("external data comes along from functions, sparse tensors and unknown attributes") {
  const Scratch scratch;
  const std::string data = bytesOf(tensor("f32[2]", {3, 4}));
  scratch.write("w.bin", data);
  const std::string outside = number(1, 2) + number(2, 1) + field(8, "s") + external("w.bin");
  const std::string constant =
      field(2, "c") + field(4, "Constant") + field(5, field(1, "value") + field(5, outside));
  const std::string plain = node("Neg", {"x"}, "y");
  for (const std::string& bytes : {
           model(plain) +
               field(25, field(1, "F") + field(10, "acme") + field(5, "c") + field(7, constant)),
           model(plain + field(15, field(1, outside))),
           model(node("Odd", {"x"}, "y",
                      field(7, "acme") + field(5, field(1, "list") + field(10, outside)))),
           model(plain) + field(20, field(1, field(5, outside))),
       }) {
    const std::string saved = serializeOnnx(loadModel(scratch.write("m.onnx", bytes)));
    CHECK(saved.find("w.bin") == std::string::npos);
    CHECK(saved.find(data) != std::string::npos);
  }
}

}  // namespace
}  // namespace nom::test
