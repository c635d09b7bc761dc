#include <bit>
#include <cmath>
#include <set>

#include "support/Modules.h"

namespace nom::test {
namespace {

using namespace repr;

std::string typeOf(std::string_view inputs, std::string_view output) {
  return toString(nn::getType(moduleOf(inputs, output).outputs().front()));
}

TEST_CASE("dimensions are polynomials in a normal form") {
  const Dim a = Dim::named("a"), b = Dim::named("b");
  CHECK(a * (b + 1) == a * b + a);
  CHECK(floorDiv(a * b * 6, b * 2) == a * 3);
  CHECK(toString(floorDiv(a + 1, 2)) == "((a+1)/2)");
  CHECK((a - a).constant() == 0);
  CHECK(broadcast(broadcast(a, b), a) == broadcast(b, a));
  CHECK(broadcast(a, 0) == 0);
}

TEST_CASE("unknown and overflowing dimensions equal nothing") {
  CHECK(Dim() != Dim());
  CHECK((Dim(INT64_MAX) + 1).isUnknown());
  CHECK((Dim::named("a") * INT64_MAX * 2).isUnknown());
  CHECK(Dim::anonymous(1) == Dim::anonymous(1));
  CHECK(Dim::anonymous(1) != Dim::anonymous(2));
  CHECK_FALSE(Dim::anonymous(1).differsFrom(Dim::anonymous(2)));
  CHECK(Dim::named("a").differsFrom(Dim::named("b")));
}

TEST_CASE("16-bit floats round to nearest, ties to even, and survive a round trip") {
  const auto half = [](double value) { return static_cast<float>(Float16(value)); };
  CHECK(half(2049) == 2048);
  CHECK(half(2051) == 2052);
  CHECK(half(2049.0000001) == 2050);  // a detour through float would make this a tie
  CHECK(half(65519) == 65504);
  CHECK(std::isinf(half(65520)));
  CHECK(half(0x1p-25) == 0);
  CHECK(half(0x1.8p-24) == 0x1p-23);
  CHECK(static_cast<float>(BFloat16(257)) == 256);
  int changed = 0;
  for (std::uint32_t bits = 0; bits <= UINT16_MAX; ++bits) {
    const auto value = static_cast<float>(std::bit_cast<Float16>(static_cast<std::uint16_t>(bits)));
    const auto brain =
        static_cast<float>(std::bit_cast<BFloat16>(static_cast<std::uint16_t>(bits)));
    changed += !std::isnan(value) && Float16(value).bits != bits;
    changed += !std::isnan(brain) && BFloat16(brain).bits != bits;
  }
  CHECK(changed == 0);
}

TEST_CASE("a tensor refuses bytes and views that do not fit it") {
  CHECK_FAILS(TensorData::of<float>({2, 3}, {1, 2}), "takes 24 bytes, but there are 8");
  CHECK_FAILS(TensorData::allocate(DType::Float32, {1LL << 40, 1LL << 40}), "too many elements");
  CHECK_FAILS(TensorData::of<float>({1}).values<double>(), "read as f64");
  CHECK_FAILS(TensorData::scalar(DType::UInt8, 256), "not a value of type u8");
}

TEST_CASE("shape arithmetic keeps dynamic dimensions dynamic") {
  CHECK(typeOf("x f32[B,S,32]", "Reshape(x, Concat(Shape(x, end=2), [4, -1], axis=0))") ==
        "f32[B,S,4,8]");
  CHECK(typeOf("x f32[B,S,32]", "Reshape(x, [-1, 32])") == "f32[B*S,32]");
  CHECK(typeOf("x f32[B,S]", "Unsqueeze(Transpose(x), [-1])") == "f32[S,B,1]");
  CHECK(typeOf("x f32[B,4]; y f32[C,4]", "Concat(x, y, x, axis=0)") == "f32[2*B+C,4]");
  CHECK(typeOf("x f32[B,1,3]; w f32[5,3,7]", "MatMul(Unsqueeze(x, [1]), w)") == "f32[B,5,1,7]");
  CHECK(typeOf("x f32[B,3,32,32]; w f32[8,3,3,3]",
               "Conv(x, w, strides=[2, 2], pads=[1, 1, 1, 1])") == "f32[B,8,16,16]");
  CHECK(typeOf("x f32[B,1]", "Squeeze(x)") == "f32[...]");
}

TEST_CASE("a builder refuses what cannot be right, by name, and adds no operator") {
  NNModule module(13);
  Builder b(module);
  const Val x = b.input("x", type("f32[2,3]")), y = b.input("y", type("f32[4]")),
            i = b.input("i", type("i64[2,3]"));
  CHECK_FAILS(x + y, "Add: the shapes [2,3] and [4] do not broadcast");
  CHECK_FAILS(x + i, "f32 and i64");
  CHECK_FAILS(b.op("Sigmod", {x}), "did you mean 'Sigmoid'");
  CHECK_FAILS(b.op("MatMul", {x}), "lacks its operand 'B'");
  CHECK_FAILS(b.op("Gelu", {x}), "needs opset 20");
  CHECK_FAILS(b.op("ReduceMean", {x, b.op("Shape", {x})}), "computed 'axes' needs opset 18");
  CHECK(operatorNames(module) == Names{"Shape"});
}

TEST_CASE("fixing a shape reaches the inputs that share a dimension, or changes nothing") {
  NNModule module = moduleOf("x f32[N,K]; y f32[N,3]", "x + y");
  CHECK_FAILS(module.fixInputShape("x", {2, 5}), "do not broadcast");
  CHECK(toString(nn::getType(module.inputs()[1])) == "f32[N,3]");
  CHECK_FAILS(module.fixInputShape("y", {2, 4}), "cannot have the shape [2,4]");
  module.fixInputShape("x", {2, 3});
  CHECK(toString(nn::getType(module.inputs()[1])) == "f32[2,3]");
  CHECK(toString(nn::getType(module.outputs()[0])) == "f32[2,3]");
}

TEST_CASE("each standard operator has a kind of its own") {
  std::set<std::string> names;
  std::set<std::uint64_t> keys;
  for (const auto& def : Registry::standard().operators()) {
    names.insert(def->name);
    keys.insert(def->key);
  }
  CHECK(keys.size() == names.size());
  CHECK(NeuralNetOperator::create(operatorNamed("Relu"))->getKind() ==
        NeuralNetOperator::NNKind::Relu);
  CHECK(GenericOperator("acme::Square").getKind() == NeuralNetOperator::NNKind::GenericOperator);
}

}  // namespace
}  // namespace nom::test
