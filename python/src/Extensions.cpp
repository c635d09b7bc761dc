#include "Extensions.h"

#include "Arrays.h"
#include "Views.h"
#include "nomnigraph/Internal/Forwarding.h"
#include "nomnigraph/Internal/Hosted.h"

namespace nom::python {
namespace {

using namespace repr;
using rules::Access;
using rules::RuleSet;
using rules::detail::SlotKind;

struct OperatorHandle {
  std::shared_ptr<const OpDef> def;
};

nb::object boundObject(const LeaseRef& lease, const rules::detail::Variable& name,
                       const rules::detail::Binding& binding) {
  if (!binding.isBound) return nb::none();
  switch (name.kind) {
    case SlotKind::Value: return viewObject(lease, binding.value);
    case SlotKind::Values: return viewList(lease, binding.values());
    case SlotKind::Attribute: return attributeObject(binding.attribute);
    case SlotKind::Operator: return nb::cast(binding.def->name);
    case SlotKind::Attributes: break;
  }
  const nb::dict others;
  for (const rules::detail::Setting& each :
       rules::detail::otherSettings(binding.value, *binding.call)) {
    const auto& [key, given, preserved] = each.attribute;
    if (each.isGiven)
      others[nb::cast(key)] =
          hasValue(given) ? attributeObject(given) : viewObject(lease, each.operand);
  }
  return others;
}

/// What each name of the pattern stands for.
nb::list boundObjects(const LeaseRef& lease, const rules::Match& match) {
  const rules::detail::Bindings& bindings = Access::bindings(match);
  nb::list objects;
  for (std::size_t slot = 0; slot < bindings.slots.size(); ++slot)
    objects.append(boundObject(lease, (*bindings.variables)[slot], bindings[slot]));
  return objects;
}

/// Returns the set with one more rule, and the names that its pattern binds.
std::pair<RuleSet, std::vector<std::string>> withRule(RuleSet set, nb::handle rule) {
  const auto text = [&](const char* name) { return castFor<std::string>(name, rule.attr(name)); };
  rules::detail::HostedRule hosted{
      .info = {text("name"), text("place"), text("source"), bool(nb::bool_(rule.attr("approx")))},
      .pattern = text("pattern"),
      .condition = text("condition"),
      .guardName = text("guard_name")};
  const Shared function = share(rule);
  if (!hosted.guardName.empty()) {
    hosted.guard = [function](const rules::Match& match) {
      bool holds = false;
      inPython([&] {
        const Loan loan({});
        holds = bool(nb::bool_(function->attr("holds")(boundObjects(loan.lease, match))));
      });
      return holds;
    };
  }
  hosted.build = [function, registry = std::make_shared<const Registry>(set.registry())](
                     const rules::Match& match, Builder& builder) {
    std::vector<NodeRef> results;
    inPython(
        [&] {
          const Loan loan({.module = &builder.module(), .builder = &builder, .registry = registry});
          const GraphView graph{loan.lease};
          results =
              resultsFrom(graph, function->attr("build")(graph, boundObjects(loan.lease, match)));
        },
        Native::Refusals);
    return results;
  };
  std::vector<std::string> names;
  for (const auto& each : rules::detail::addHostedRule(set, hosted)) names.push_back(each.name);
  return {std::move(set), std::move(names)};
}

}  // namespace

transforms::Pass passOf(std::string name, std::string summary, nb::handle function,
                        const RuleSet& rules) {
  const auto run = [function = share(function),
                    registry = std::make_shared<const Registry>(rules.registry())](Rewriter& rw) {
    inPython([&] {
      const Loan loan({.module = &rw.module(),
                       .rewriter = {std::shared_ptr<void>(), &rw},
                       .registry = registry});
      (*function)(GraphView{loan.lease});
    });
  };
  return {std::move(name), std::move(summary), run};
}

void bindExtensions(nb::module_& module) {
  nb::class_<OperatorHandle>(module, "Definition")
      .def("__init__", [](OperatorHandle* self, nb::handle description) {
        new (self) OperatorHandle{operatorFrom(description)};
      });
  // A set never changes, so a task may read it without the lock.
  nb::class_<RuleSet>(module, "RuleSet")
      .def(nb::init<>())
      .def("with_text",
           [](RuleSet set, const nb::bytes& text, const std::string& name) {
             set.parse({text.c_str(), text.size()}, name);
             return set;
           })
      .def("with_operator",
           [](RuleSet set, const OperatorHandle& handle) {
             Access::registry(set).add(handle.def);
             return set;
           })
      .def("with_rule", withRule)
      .def("operators_alone", [](const RuleSet& set) { return RuleSet(set.registry()); })
      .def_prop_ro("names", [](const RuleSet& set) {
        std::vector<std::string> names;
        for (const rules::StatementInfo& rule : set.rules()) names.push_back(rule.name);
        return names;
      });
}

}  // namespace nom::python
