#include "nomnigraph/Representations/Registry.h"

#include <algorithm>

#include "Rows.h"
#include "nomnigraph/Internal/Schemas.h"
#include "nomnigraph/Internal/Text.h"

namespace nom::repr {

const Registry& Registry::standard() {
  // Never destroyed, so nodes need not own their operators, which keeps a large graph small.
  static const Registry& registry = *[] {
    using namespace rows;
    auto* all = new Registry;
    all->isStandard_ = true;
    for (const auto add :
         {addPointwise,      addActivations, addShapes,           addMovement,
          addReductions,     addLinear,      addNormalizations,   addWindows,
          addControl,        addAttention,   addEinsum,           addLosses,
          addRearrangements, addResize,      addQuantization,     addPacking,
          addRecurrent,      addScan,        addLanguageModels,   addSampling,
          addRegions,        addImages,      addSignals,          addSubsets,
          addRandom,         addContrib,     addContribAttention, addContribQuantized}) {
      add(*all);
    }
    return all;
  }();
  return registry;
}

const OpDef& Registry::add(OpDef def) {
  if (def.domain().empty() && !def.has(Trait::Contrib)) {
    const std::span<const Schema> versions = schemasOf(def.name);
    if (versions.empty() || versions.front().since > def.until)
      fail("ONNX has no operator '{0}'; give yours a domain, as in acme::{0}", def.name);
    def = withSchemas(def, versions, newestOpsetOfSchemas());
  }
  if (!def.meta && (!def.body || def.cpu || def.cuda))
    fail("{} needs a meta function, which gives the types of its results", def.name);
  if (!def.gradient.empty()) def.earlier = operators_;
  if (!isStandard_) return add(defineOperator(std::move(def)));
  def.key = hashName(def.name);
  return add(std::make_shared<const OpDef>(std::move(def)));
}

const OpDef& Registry::add(std::shared_ptr<const OpDef> def) {
  const OpDef* builtIn =
      isStandard_ ? nullptr : standard().findOwn(def->name, def->since, def->until);
  if (findOwn(def->name, def->since, def->until) || (builtIn && !builtIn->has(Trait::Contrib)))
    fail("the operator {} is registered already", def->name);
  byName_.emplace(def->name, def.get());
  return *operators_.emplace_back(std::move(def));
}

const OpDef* Registry::findOwn(std::string_view name, int since, int until) const {
  for (auto [each, end] = byName_.equal_range(name); each != end; ++each) {
    const OpDef* def = each->second;
    // ONNX's opset says nothing of another domain.
    if (!def->domain().empty() || (def->since <= until && since <= def->until)) return def;
  }
  return nullptr;
}

const OpDef* Registry::find(std::string_view name, int opset) const {
  const OpDef* own = findOwn(name, opset, opset);
  return own || isStandard_ ? own : standard().findOwn(name, opset, opset);
}

const OpDef& Registry::named(std::string_view name) const {
  if (const OpDef* def = find(name)) return *def;
  std::vector<std::string> names;
  for (const Registry* each : {this, &standard()}) {
    for (const auto& def : each->operators_) names.push_back(def->name);
  }
  fail("there is no operator '{}'{}", name, didYouMean(name, names));
}

const OpDef* findOperator(std::string_view name, int opset) {
  return Registry::standard().find(name, opset);
}

const OpDef& operatorNamed(std::string_view name) { return Registry::standard().named(name); }

}  // namespace nom::repr
