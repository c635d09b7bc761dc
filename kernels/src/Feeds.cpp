// Checking what a caller feeds against what the model declares.
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Schedule.h"
#include "nomnigraph/Representations/Queries.h"

namespace nom::kernels {
namespace {

using namespace repr;

struct NamedSize {
  Dim dim;
  std::int64_t size;
  NodeRef input;
};

void checkFit(NodeRef input, const RunValue& data, std::map<std::string, NamedSize>& sizes) {
  const Type& type = nn::getType(input);
  const auto refuse = [&](std::string_view why) {
    fail("the input '{}' must be {}, but got {}{}", nn::getName(input), toString(type),
         data.device ? toString(data.type()) : toString(data.tensor), why);
  };
  if (type.kind() == Type::Kind::Sequence || !holdsNumbers(data.dtype())) refuse("");
  if (type.dtype() != DType::Unknown && type.dtype() != data.dtype()) refuse("");
  if (!type.hasRank()) return;
  if (type.rank() != data.shape().size()) refuse("");
  for (std::size_t axis = 0; axis < type.rank(); ++axis) {
    const Dim& dim = type.dims()[axis];
    const std::int64_t size = data.shape()[axis];
    if (dim.constant().value_or(size) != size) refuse("");
    // A module that is built with one Dim for two axes may rely on it. A file's have namesakes.
    const std::optional<std::string> name = dim.name();
    if (!name) continue;
    const NamedSize& first = sizes.try_emplace(*name, NamedSize{dim, size, input}).first->second;
    if (first.dim == dim && first.size != size)
      refuse(fmt::format(", and {} is {} in '{}'", *name, first.size, nn::getName(first.input)));
  }
}

template <typename Map>
std::vector<RunValue> bindAll(const NNModule& module, const Map& feeds) {
  std::vector<RunValue> values;
  std::map<std::string, NamedSize> sizes;
  std::size_t used = 0;
  NodeRef missing;
  for (const NodeRef input : module.inputs()) {
    const auto given = feeds.find(nn::getName(input));
    used += given != feeds.end() ? 1 : 0;
    const TensorData* usual = nn::get<Tensor>(input)->getDefault();
    if (given != feeds.end() || usual) {
      RunValue& value =
          values.emplace_back(given != feeds.end() ? RunValue{given->second} : RunValue{*usual});
      checkFit(input, value, sizes);
      if (!value.device) value.tensor = value.tensor.aligned();
    } else if (!missing) {
      missing = input;
    }
  }
  if (used != feeds.size()) {
    for (const auto& feed : feeds) module.inputNamed(feed.first);
  }
  if (missing)
    fail("the input '{}' ({}) was not given", nn::getName(missing), toString(nn::getType(missing)));
  return values;
}

}  // namespace

std::vector<RunValue> bindFeeds(const NNModule& module, const Feeds& feeds) {
  return bindAll(module, feeds);
}

std::vector<RunValue> bindFeeds(const NNModule& module,
                                const std::map<std::string, RunValue, std::less<>>& feeds) {
  return bindAll(module, feeds);
}

}  // namespace nom::kernels
