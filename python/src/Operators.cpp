// Operators whose kernel, and perhaps whose meta function, is Python.
#include <algorithm>

#include "Arrays.h"
#include "Extensions.h"
#include "nomnigraph/Internal/Fail.h"
#include "nomnigraph/Internal/Kernel.h"

namespace nom::python {
namespace {

using namespace repr;

struct PythonKernel {
  void operator()(KernelCall& call) const {
    inPython(
        [&] {
          // Copies, as the run uses its memory again and Python may keep or write an array.
          nb::list operands, dtypes;
          for (std::size_t index = 0; index < call.inputs.size(); ++index)
            operands.append(call.has(index) ? arrayOf(copyOfTensor(call.input(index)))
                                            : nb::none());
          for (std::size_t index = 0; index < call.resultCount(); ++index)
            dtypes.append(dtypeObject(call.resultType(index).dtype()));
          const nb::object results =
              description->attr("_run")(operands, attributesOf(call.op), dtypes);
          for (std::size_t index = 0; index < call.resultCount(); ++index) {
            const TensorData result = copyOfTensor(tensorOf(results[index]));
            if (Type::of(result).differsFrom(call.resultType(index)))
              fail("its kernel returned {} for {}", toString(result),
                   toString(call.resultType(index)));
            call.results[index].tensor = result;
          }
        },
        Native::Errors);
  }

  Shared description;
};

/// A name that the user's function returns stands for the size that it was given under that name.
Dim sizeNamed(const MetaCall& call, const std::string& name) {
  std::optional<Dim> found;
  for (const Operand& operand : call.operands) {
    for (const Dim& dim : operand.type->hasRank() ? operand.type->dims() : Dims()) {
      if (dim.isConstant() || toString(dim) != name) continue;
      if (found && *found != dim) return {};  // axes with one name need not be equal
      found = dim;
    }
  }
  if (!found) fail("no operand has a size '{}'; return None for a size that is not known", name);
  return *found;
}

Type askPython(const MetaCall& call) {
  const auto isKnown = [](const Operand& each) {
    return each.type->isAbsent() || (each.type->hasRank() && each.type->dtype() != DType::Unknown);
  };
  Type type;
  if (!std::ranges::all_of(call.operands, isKnown)) return type;
  const Shared& description = call.op.getDef().cpu.target<PythonKernel>()->description;
  inPython(
      [&] {
        nb::list types;
        for (const Operand& each : call.operands) {
          types.append(each.type->isAbsent() ? nb::object(nb::none())
                                             : nb::make_tuple(dtypeObject(each.type->dtype()),
                                                              shapeObject(*each.type)));
        }
        const nb::object result =
            description->attr("_types")(types, attributesOf(call.op))[call.result];
        type = typeFrom(result[0], result[1],
                        [&](const std::string& name) { return sizeNamed(call, name); });
      },
      Native::Errors);
  return type;
}

Type broadcastOfAll(const MetaCall& call) {
  Dims dims;
  for (const Operand& each : call.operands) {
    if (each.type->isAbsent()) continue;
    if (!each.type->hasRank()) return Type(call.type(0).dtype());
    const Dims& own = each.type->dims();
    dims.insert(dims.begin(), own.size() - std::min(own.size(), dims.size()), 1);
    for (std::size_t back = 1; back <= own.size(); ++back) {
      Dim& joint = dims[dims.size() - back];
      const Dim& size = own[own.size() - back];
      if (joint.isConstant() && size.isConstant() && broadcast(joint, size).isUnknown())
        fail("the sizes {} and {} do not broadcast", toString(joint), toString(size));
      joint = broadcast(joint, size);
    }
  }
  return {call.type(0).dtype(), std::move(dims)};
}

AttributeKind kindOfValue(const AttributeValue& value) {
  using enum AttributeKind;
  return std::holds_alternative<std::int64_t>(value)  ? Int
         : std::holds_alternative<double>(value)      ? Float
         : std::holds_alternative<std::string>(value) ? String
         : std::holds_alternative<Ints>(value)        ? IntList
         : std::holds_alternative<Floats>(value)      ? FloatList
                                                      : Any;
}

}  // namespace

std::shared_ptr<const OpDef> operatorFrom(nb::handle description) {
  const bool isPointwise = bool(nb::bool_(description.attr("pointwise")));
  OpDef def{.name = castFor<std::string>("an operator's name", description.attr("name")),
            .maxResults = castFor<std::size_t>("outputs", description.attr("outputs")),
            .traits = isPointwise ? Trait::Pointwise : Trait::None,
            .meta = !description.attr("types").is_none() ? askPython
                    : isPointwise                        ? broadcastOfAll
                                                         : likeFirst,
            .cpu = PythonKernel{share(description)},
            .gradient = castFor<std::string>("gradient", description.attr("gradient"))};
  using Operands = std::vector<std::pair<std::string, int>>;
  for (const auto& [name, count] : nb::cast<Operands>(description.attr("_operands"))) {
    OperandDef& operand = def.operands.emplace_back(name.c_str());
    operand.count = static_cast<OperandDef::Count>(count);
    if (!isPointwise) operand.role = OperandDef::Role::Free;
  }
  using Settings = std::vector<std::tuple<std::string, nb::object, bool>>;
  for (const auto& [name, given, isRequired] :
       nb::cast<Settings>(description.attr("_attributes"))) {
    const AttributeValue value = attributeFrom(given, AttributeKind::Any);
    def.attributes.push_back({name, kindOfValue(value), value, isRequired});
  }
  rules::RuleSet alone;
  return alone.add(std::move(def)).self.lock();
}

}  // namespace nom::python
