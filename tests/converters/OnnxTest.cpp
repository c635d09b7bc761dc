#include "nomnigraph/Converters/Onnx.h"

#include <protozero/pbf_writer.hpp>

#include "Models.h"
#include "nomnigraph/Converters/Files.h"
#include "nomnigraph/Transformations/Rules.h"
#include "nomnigraph/Transformations/Samples.h"
#include "support/Modules.h"
#include "support/Scratch.h"

namespace nom::test {
namespace {

using namespace repr;
using namespace converters;

// Models are encoded by hand here, so that the reader is not tested by the writer alone.
std::string field(std::uint32_t tag, const std::string& bytes) {
  std::string out;
  protozero::pbf_writer(out).add_string(tag, bytes);
  return out;
}
std::string number(std::uint32_t tag, std::int64_t value) {
  std::string out;
  protozero::pbf_writer(out).add_int64(tag, value);
  return out;
}
std::string node(const std::string& op, const Names& inputs, const std::string& output,
                 const std::string& more = "") {
  std::string message;
  for (const std::string& input : inputs) message += field(1, input);
  return field(1, message + field(2, output) + field(4, op) + more);
}
/// A graph from x to y, both f32[2].
std::string model(const std::string& body, int opset = 20) {
  const std::string pair = field(2, field(1, number(1, 1) + field(2, field(1, number(1, 2)))));
  const std::string graph =
      body + field(2, "g") + field(11, field(1, "x") + pair) + field(12, field(1, "y") + pair);
  return number(1, 10) + field(8, number(2, opset)) + field(7, graph);
}
std::string weight(const std::string& data, std::int64_t size = 2) {
  return field(5, number(1, size) + number(2, 1) + field(8, "w") + data);
}
std::string external(const std::string& location) {
  return field(13, field(1, "location") + field(2, location)) + number(14, 1);
}
std::string bytesOf(const TensorData& data) {
  return {reinterpret_cast<const char*>(data.bytes().data()), data.bytes().size()};
}

TEST_CASE("a saved model reads back the same, and saves to the same bytes") {
  const NNModule original = demo::transformerBlock(Dim::named("tokens"), 8, 2);
  const std::string bytes = serializeOnnx(original);
  const NNModule read = parseOnnx(bytes);
  const Feeds feeds = transforms::sampleInputs(original);
  CHECK(operatorNames(read) == operatorNames(original));
  CHECK(toString(nn::getType(read.outputs()[0])) == "f32[tokens,8]");
  CHECK(difference(evaluate(read, feeds), evaluate(original, feeds)) == "");
  CHECK(serializeOnnx(parseOnnx(serializeOnnx(read))) == serializeOnnx(read));
}

TEST_CASE("what is not understood is written back as it came") {
  const std::string attribute = field(5, field(1, "odd") + field(14, "a type") + number(20, 13));
  const std::string future = field(99, "a field of the future");
  const NNModule module =
      parseOnnx(model(node("Square", {"x"}, "y", attribute + field(7, "acme") + future)) +
                field(98, "a note"));
  CHECK(operatorNames(module) == Names{"acme::Square"});
  CHECK(nn::hasTrait(module.opsInOrder()[0], Trait::Unknown));
  for (const std::string& part : {attribute, future, field(98, "a note")})
    CHECK(serializeOnnx(module).find(part) != std::string::npos);
}

TEST_CASE("an old opset's attribute is an operand inside, and an attribute again on disk") {
  const std::string axes = field(5, field(1, "axes") + number(8, 0) + number(20, 7));
  const NNModule module =
      parseOnnx(model(node("Unsqueeze", {"x"}, "u", axes) + node("Squeeze", {"u"}, "y", axes), 11));
  CHECK(show(module) == "Squeeze(Unsqueeze(x, [0]), [0])");
  CHECK(serializeOnnx(module).find(node("Squeeze", {"u"}, "y", axes)) != std::string::npos);
}

TEST_CASE("nodes out of order are sorted, and typed fields decode like raw data") {
  const std::string floats = field(4, bytesOf(tensor("f32[2]", {1, 2})));
  CHECK(show(parseOnnx(model(node("Add", {"n", "w"}, "y") + node("Neg", {"x"}, "n") +
                             weight(floats)))) == "Add(Neg(x), [1, 2])");
}

TEST_CASE("a broken model is refused with its cause") {
  CHECK_FAILS(parseOnnx(model(node("Add", {"x", "ghost"}, "y"))),
              "Add (result 'y') reads 'ghost', which nothing produces");
  CHECK_FAILS(
      parseOnnx(model(node("Neg", {"b"}, "a") + node("Neg", {"a"}, "b") + node("Neg", {"b"}, "y"))),
      "a cycle of 2 nodes");
  CHECK_FAILS(parseOnnx(model(node("Neg", {"x"}, "y") + node("Abs", {"x"}, "y"))),
              "'y' is assigned more than once");
  CHECK_FAILS(parseOnnx(model(node("MatMul", {"x"}, "y"))), "MatMul lacks its operand 'B'");
  CHECK_FAILS(parseOnnx(model(node("Add", {"x", "w"}, "y") + weight(field(9, "abc")))),
              "'w': f32[2] takes 8 bytes, but there are 3");
  CHECK_FAILS(parseOnnx(model(node("Neg", {"x"}, "y")) + number(7, 1)), "wrong encoding");
}

TEST_CASE("no part of a saved model passes for a whole one") {
  const std::string bytes = serializeOnnx(moduleOf("x f32[2]", "Tanh(x + 1)"));
  for (std::size_t size = 0; size < bytes.size(); ++size)
    CHECK_THROWS_AS(parseOnnx(bytes.substr(0, size)), Error);
}

TEST_CASE("a user's operator is saved as a function, and runs when read back") {
  for (const int opset : {13, 20}) {
    NNModule module = moduleOf("x f32[3]", "x * Sigmoid(2 * x)", opset);
    const Feeds feeds{{"x", tensor("f32[3]", {-1, 0, 2})}};
    const std::vector<TensorData> want = evaluate(module, feeds);
    const auto rules = rules::parseRules(
        "op acme::Swish(x, beta=1.0) = x * Sigmoid(beta * x * 1)\n"
        "rule swish: x * Sigmoid(b * x) => acme::Swish(x, beta=b)");
    rules::rewrite(module, rules);
    const NNModule read = parseOnnx(serializeOnnx(module));
    CHECK(show(read) == "acme::Swish(x, beta=2)");
    CHECK(read.info.functions.size() == 1);
    CHECK(difference(evaluate(read, feeds), want) == "");
  }
}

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

TEST_CASE("an ONNX file beyond a limit is refused") {
  const auto withSizes = [](const Shape& shape) {
    std::string sizes;
    for (const std::int64_t size : shape) sizes += number(1, size);
    return parseOnnx(model(node("Neg", {"x"}, "y") + weight(sizes + field(9, "1234"), 1)));
  };
  CHECK_NOTHROW(withSizes(Shape(31, 1)));
  CHECK_FAILS(withSizes(Shape(32, 1)), "a rank of 33 is beyond the limit of 32");
  CHECK_FAILS(withSizes({1 << 28, 1 << 28}), "but there are 4");
  CHECK_FAILS(withSizes({1 << 28, 1 << 28, 2}), "too many elements");

  const auto nested = [](int depth) {
    std::string inner;
    for (int level = 0; level < depth; ++level)
      inner = node("Block", {}, "b", field(5, field(1, "body") + field(6, inner)));
    return parseOnnx(model(inner + node("Neg", {"x"}, "y")));
  };
  CHECK_NOTHROW(nested(256));
  CHECK_FAILS(nested(257), "blocks nest more than 256 deep");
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

TEST_CASE("tensors survive .npy and .pb, and NumPy's other layouts are read") {
  const Scratch scratch;
  for (const DType dtype : {DType::Float16, DType::Float64, DType::Bool, DType::UInt32}) {
    for (const Shape& shape : {Shape{}, Shape{3}, Shape{2, 0}, Shape{2, 3}}) {
      for (const char* name : {"t.npy", "t.pb"}) {
        saveTensor({"t", randomTensor(dtype, shape, 1)}, scratch / name);
        CHECK(loadTensor(scratch / name).data == randomTensor(dtype, shape, 1));
      }
    }
  }
  const auto npy = [&](const std::string& header, const std::string& data) {
    return loadTensor(scratch.write("a.npy", std::string("\x93NUMPY\1\0", 8) +
                                                 static_cast<char>(header.size()) + '\0' + header +
                                                 data))
        .data;
  };
  const std::string columns("\0\1\0\4\0\2\0\5\0\3\0\6", 12);
  CHECK(npy("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", columns) ==
        tensor("i16[2,3]", {1, 2, 3, 4, 5, 6}));
  CHECK_FAILS(npy("{'descr': '|O', 'fortran_order': False, 'shape': (1,), }", ""),
              "not plain numbers");
  CHECK_FAILS(npy("{'descr': '<f4', 'fortran_order': False, 'shape': (9,), }", "abcd"),
              "takes 36 bytes");
}

}  // namespace
}  // namespace nom::test
