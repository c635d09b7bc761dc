#include "Modules.h"

#include <cmath>
#include <random>
#include <sstream>

#include "nomnigraph/Internal/Dispatch.h"
#include "nomnigraph/Internal/Text.h"
#include "nomnigraph/Transformations/Rules.h"

namespace nom::test {
namespace {

using namespace repr;

std::string showValue(NodeRef value) {
  if (nn::isAbsent(value)) return "_";
  if (const TensorData* data = nn::getConstant(value)) return elementsToString(*data);
  const NodeRef op = nn::getProducer(value);
  if (!op) return nn::getName(value);
  Names parts;
  for (const NodeRef operand : nn::getInputs(op)) parts.push_back(showValue(operand));
  for (const Attribute& each : nn::get<NeuralNetOperator>(op)->getAttributes())
    parts.push_back(each.name + "=" + toString(each.value));
  const std::string which =
      op->getOutDegree() > 1 ? fmt::format(".{}", nn::getResultIndex(value)) : "";
  return fmt::format("{}({}){}", nn::getName(op), join(parts, ", "), which);
}

TensorData filled(DType dtype, const Shape& shape, const std::vector<double>& values) {
  TensorData data = TensorData::allocate(dtype, shape);
  if (data.size() != std::ssize(values)) fail("{} needs {} values", toString(data), data.size());
  dispatch(dtype, [&]<typename T>() {
    for (std::size_t index = 0; T & value : data.mutableValues<T>())
      value = static_cast<T>(values[index++]);
  });
  return data;
}

}  // namespace

Type type(std::string_view text) {
  const std::size_t open = text.find('[');
  const DType dtype = parseDType(text.substr(0, open)).value();
  if (text.ends_with("[...]")) return Type(dtype);
  Dims dims;
  std::istringstream list(std::string(text.substr(open + 1, text.size() - open - 2)));
  for (std::string dim; std::getline(list, dim, ',');) {
    dims.push_back(dim == "?"                  ? Dim()
                   : std::isdigit(dim[0]) != 0 ? Dim(std::stoll(dim))
                                               : Dim::named(dim));
  }
  return {dtype, dims};
}

NNModule moduleOf(std::string_view inputs, std::string_view outputs, int opset) {
  NNModule module(opset);
  Builder builder(module);
  std::istringstream list{std::string(inputs)};
  for (std::string name, text; list >> name >> text;) {
    if (text.ends_with(';')) text.pop_back();
    builder.input(name, type(text));
  }
  const auto rules = rules::parseRules(
      fmt::format("op test::Graph({}) = {}", join(module.inputs(), ", ", nn::getName), outputs));
  const OpDef& def = rules.operatorNamed("test::Graph");
  const std::vector<NodeRef> operands = module.inputs();
  for (int index = 0; const NodeRef result : def.body(
                          {builder, *NeuralNetOperator::create(def), operands, def.maxResults})) {
    builder.output(result, fmt::format("y{}", index++));
  }
  return module;
}

std::string show(const NNModule& module) { return join(module.outputs(), ", ", showValue); }

Names operatorNames(const NNModule& module) {
  Names names;
  for (const NodeRef op : module.opsInOrder()) names.push_back(nn::getName(op));
  return names;
}

void checkWellFormed(const NNModule& module) {
  const auto keyOf = [](NodeRef op) { return nn::get<Instruction>(op)->getOrderKey(); };
  for (const NodeRef node : module.dataFlow.getMutableNodes()) {
    if (nn::is<Tensor>(node)) continue;
    if (!nn::get<Instruction>(node)->getBlock()) fail("{} is in no block", nn::describe(node));
    for (const NodeRef operand : nn::getInputs(node)) {
      const Block* home = nn::getDefiningBlock(operand);
      if (!home) continue;
      const NodeRef place = nn::liftTo(node, *home), producer = nn::getProducer(operand);
      if (!place || (producer && keyOf(producer) >= keyOf(place))) {
        fail("{} cannot see {}", nn::describe(node), nn::describe(operand));
      }
    }
  }
}

TensorData tensor(std::string_view typeText, const std::vector<double>& values) {
  return filled(type(typeText).dtype(), type(typeText).staticShape().value(), values);
}

TensorData randomTensor(DType dtype, const Shape& shape, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::vector<double> values(static_cast<std::size_t>(elementCount(shape)));
  for (double& value : values) {
    value = isFloating(dtype) ? std::uniform_real_distribution(-2.0, 2.0)(random)
                              : static_cast<double>(random() % (dtype == DType::Bool ? 2 : 10));
  }
  return filled(dtype, shape, values);
}

std::string difference(const TensorData& got, const TensorData& want, double tolerance) {
  if (got.dtype() != want.dtype() || got.shape() != want.shape())
    return toString(got) + ", not " + toString(want);
  for (std::int64_t index = 0; index < want.size(); ++index) {
    const double a = got.doubleAt(index), b = want.doubleAt(index);
    const bool agree = a == b || (std::isnan(a) && std::isnan(b)) ||
                       (std::isfinite(b) && std::abs(a - b) <= tolerance * (1 + std::abs(b)));
    if (!agree) return fmt::format("element {} is {}, not {}", index, a, b);
  }
  return "";
}

std::string difference(const std::vector<TensorData>& got, const std::vector<TensorData>& want,
                       double tolerance) {
  if (got.size() != want.size()) return fmt::format("{} results, not {}", got.size(), want.size());
  for (std::size_t index = 0; index < want.size(); ++index) {
    const std::string why = difference(got[index], want[index], tolerance);
    if (!why.empty()) return fmt::format("result {}: {}", index, why);
  }
  return "";
}

}  // namespace nom::test
