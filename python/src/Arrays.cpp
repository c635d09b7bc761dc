#include "Arrays.h"

#include <algorithm>
#include <array>

#include "nomnigraph/Internal/Fail.h"

namespace nom::python {
namespace {

using namespace repr;
using Code = nb::dlpack::dtype_code;
using Dense = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

TensorData over(const Dense& array, DType dtype, Shape shape) {
  if (shape.size() > kMaxRank) fail("an array may have {} axes at most", kMaxRank);
  return {dtype,
          std::move(shape),
          {static_cast<const std::byte*>(array.data()), array.nbytes()},
          std::make_shared<Dense>(array)};
}

template <typename... Traits>
nb::object exported(TensorData tensor) {
  const bool isNative = isComputable(tensor.dtype()) && tensor.dtype() != DType::BFloat16;
  if (bitsOf(tensor.dtype()) == 0)
    fail("NumPy cannot be given a tensor of {}", toString(tensor.dtype()));
  auto* const kept = new TensorData(std::move(tensor));
  const nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<TensorData*>(held); });
  // NumPy would allocate for a null pointer.
  static std::max_align_t nothing;
  void* const start = kept->bytes().empty() ? static_cast<void*>(&nothing) : kept->mutableBytes();
  const std::vector<std::size_t> sizes =
      isNative ? std::vector<std::size_t>(kept->shape().begin(), kept->shape().end())
               : std::vector{kept->bytes().size()};
  const nb::object array = nb::cast(
      nb::ndarray<nb::numpy, Traits...>(start, sizes.size(), sizes.data(), owner, nullptr,
                                        *inDlpack(isNative ? kept->dtype() : DType::UInt8)));
  if (isNative) return array;
  return helper("_arrays", "from_bytes")(array, static_cast<int>(kept->dtype()), kept->shape());
}

template <typename T>
std::optional<std::vector<T>> listOf(nb::handle items, bool (*isItem)(nb::handle)) {
  if (!std::all_of(items.begin(), items.end(), isItem)) return std::nullopt;
  return castFor<std::vector<T>>("a list", items);
}

}  // namespace

std::optional<nb::dlpack::dtype> inDlpack(DType dtype) {
  if (!isComputable(dtype)) return std::nullopt;
  const Code code = dtype == DType::Bool       ? Code::Bool
                    : dtype == DType::BFloat16 ? Code::Bfloat
                    : isFloating(dtype)        ? Code::Float
                    : isUnsigned(dtype)        ? Code::UInt
                                               : Code::Int;
  return nb::dlpack::dtype{static_cast<std::uint8_t>(code),
                           static_cast<std::uint8_t>(bitsOf(dtype)), 1};
}

DType fromDlpack(nb::dlpack::dtype foreign) {
  for (const auto& [code, dtype] : {std::pair{Code::Float8_E4M3FN, DType::Float8E4M3FN},
                                    {Code::Float8_E4M3FNUZ, DType::Float8E4M3FNUZ},
                                    {Code::Float8_E5M2, DType::Float8E5M2},
                                    {Code::Float8_E5M2FNUZ, DType::Float8E5M2FNUZ},
                                    {Code::Float8_E8M0FNU, DType::Float8E8M0}}) {
    if (foreign == nb::dlpack::dtype{static_cast<std::uint8_t>(code), 8, 1}) return dtype;
  }
  for (auto number = static_cast<int>(DType::BFloat16); number > 0; --number) {
    if (inDlpack(static_cast<DType>(number)) == foreign) return static_cast<DType>(number);
  }
  return DType::Unknown;
}

TensorData tensorOf(nb::handle given) {
  // PyTorch may keep a tensor's sign apart from its elements, and then exports those without it.
  const nb::object array =
      nb::hasattr(given, "resolve_neg") ? given.attr("resolve_neg")() : nb::borrow(given);
  Dense dense;
  if (nb::try_cast(array, dense) && dense.is_valid()) {
    if (const DType dtype = fromDlpack(dense.dtype()); dtype != DType::Unknown)
      return over(dense, dtype, Shape(dense.shape_ptr(), dense.shape_ptr() + dense.ndim()));
  }
  const auto [bytes, number, shape] =
      nb::cast<std::tuple<Dense, int, Shape>>(helper("_arrays", "to_bytes")(array));
  return over(bytes, static_cast<DType>(number), shape);
}

TensorData copyOfTensor(const TensorData& tensor) {
  return TensorData::copyOf(tensor.dtype(), tensor.shape(), tensor.bytes());
}

Feeds feedsOf(nb::handle mapping) {
  Feeds feeds;
  if (mapping.is_none()) return feeds;
  if (!nb::isinstance<nb::dict>(mapping) && !nb::hasattr(mapping, "keys"))
    nb::raise_type_error("inputs are a dict of arrays by name, as in {\"x\": x}");
  // A copy, as converting an array runs Python code that could change the original.
  const nb::dict entries;
  if (PyDict_Update(entries.ptr(), mapping.ptr()) != 0) throw nb::python_error();
  for (const auto& [key, array] : entries) {
    const auto name = castFor<std::string>("the name of an input", key);
    try {
      feeds.emplace(name, tensorOf(array));
    } catch (const nb::python_error& error) {
      error.value().attr("add_note")(fmt::format("It is the input '{}'.", name));
      throw;
    }
  }
  return feeds;
}

nb::object viewOf(TensorData tensor) { return exported<nb::ro>(std::move(tensor)); }

nb::object arrayOf(TensorData tensor) {
  return exported<>(tensor.isSoleOwner() ? std::move(tensor) : copyOfTensor(tensor));
}

nb::object dtypeObject(DType dtype) {
  return helper("_arrays", "dtype_of")(static_cast<int>(dtype));
}

DType dtypeFrom(nb::handle dtype) {
  if (dtype.is_none()) return DType::Unknown;
  return static_cast<DType>(nb::cast<int>(helper("_arrays", "number_of")(dtype)));
}

nb::object shapeObject(const Type& type) {
  if (!type.hasRank()) return nb::none();
  nb::list sizes;
  for (const Dim& dim : type.dims()) {
    const std::string name = dim.isConstant() ? "" : toString(dim);
    sizes.append(dim.isConstant() ? nb::cast(*dim.constant())
                 : name == "?"    ? nb::none()
                                  : nb::cast(name));
  }
  return nb::tuple(sizes);
}

Type typeFrom(nb::handle dtype, nb::handle shape, FunctionRef<Dim(const std::string&)> named) {
  if (shape.is_none()) return Type(dtypeFrom(dtype));
  if (nb::isinstance<nb::str>(shape))
    nb::raise_type_error("a shape is a tuple of sizes, not a str");
  Dims dims;
  for (const nb::handle size : shape) {
    if (dims.size() == kMaxRank) fail("a shape may have {} axes at most", kMaxRank);
    if (size.is_none() || nb::isinstance<nb::str>(size)) {
      dims.push_back(size.is_none() ? Dim() : named(nb::cast<std::string>(size)));
    } else if (const auto number = castFor<std::int64_t>("a size", size); number >= 0) {
      dims.emplace_back(number);
    } else {
      fail("a size cannot be {}; give a name or None for one that varies", number);
    }
  }
  return {dtypeFrom(dtype), std::move(dims)};
}

nb::object attributeObject(const AttributeValue& value) {
  return std::visit(
      []<typename T>(const T& each) -> nb::object {
        if constexpr (std::is_same_v<T, TensorData>) {
          return bitsOf(each.dtype()) == 0 ? nb::none() : viewOf(each);
        } else if constexpr (std::is_same_v<T, std::monostate> || std::is_same_v<T, AttributeRef>) {
          return nb::none();
        } else {
          return nb::cast(each);
        }
      },
      value);
}

AttributeValue attributeFrom(nb::handle object, AttributeKind kind) {
  using enum AttributeKind;
  const auto isInt = [](nb::handle each) { return PyIndex_Check(each.ptr()) != 0; };
  const auto isNumber = [](nb::handle each) { return PyNumber_Check(each.ptr()) != 0; };
  const auto isText = [](nb::handle each) { return nb::isinstance<nb::str>(each); };
  if (object.is_none()) return {};
  if (PyLong_Check(object.ptr())) return castFor<std::int64_t>("an integer", nb::int_(object));
  if (kind == DType) return static_cast<std::int64_t>(dtypeFrom(object));
  if (PyFloat_Check(object.ptr())) return nb::cast<double>(object);
  if (isText(object)) return nb::cast<std::string>(object);
  if (kind != Any && kind != Tensor && nb::hasattr(object, "tolist"))
    return attributeFrom(object.attr("tolist")(), kind);
  if (nb::isinstance<nb::list>(object) || nb::isinstance<nb::tuple>(object)) {
    if (auto ints = listOf<std::int64_t>(object, isInt); ints && kind != FloatList) return *ints;
    if (auto floats = listOf<double>(object, isNumber)) return *floats;
    if (auto strings = listOf<std::string>(object, isText)) return *strings;
  }
  return copyOfTensor(tensorOf(object));
}

nb::dict attributesOf(const NeuralNetOperator& op) {
  const nb::dict all;
  for (const AttributeDef& each : op.getDef().attributes) {
    if (hasValue(each.defaultValue)) all[nb::cast(each.name)] = attributeObject(each.defaultValue);
  }
  for (const Attribute& each : op.getAttributes())
    all[nb::cast(each.name)] = attributeObject(each.value);
  return all;
}

}  // namespace nom::python
