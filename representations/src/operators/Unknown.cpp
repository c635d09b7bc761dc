// The types of the operators on strings and of ai.onnx.ml, which are carried along but never run.
#include <algorithm>
#include <map>

#include "Bodies.h"

namespace nom::repr::rows {
namespace {

/// The length of a list or tensor attribute; 0 if there is none.
std::int64_t lengthOfList(const NeuralNetOperator& op, std::string_view name) {
  const AttributeValue& value = op.getAttribute(name);
  if (const auto* ints = std::get_if<Ints>(&value)) return std::ssize(*ints);
  if (const auto* floats = std::get_if<Floats>(&value)) return std::ssize(*floats);
  if (const auto* strings = std::get_if<Strings>(&value)) return std::ssize(*strings);
  const auto* tensor = std::get_if<TensorData>(&value);
  return tensor ? tensor->size() : 0;
}

/// The first operand's shape, with `last` after it or in the place of its last axis.
Type withLastAxis(const MetaCall& call, DType dtype, const Dim& last, bool replaces) {
  if (!call.type(0).hasRank()) return Type(dtype);
  Dims dims = dimsOf(call, 0, replaces ? 1 : 0);
  if (replaces) dims.pop_back();
  dims.push_back(last);
  return {dtype, std::move(dims)};
}

/// A list of features is one sample.
Dim samplesOf(const MetaCall& call) {
  return !call.type(0).hasRank()          ? Dim()
         : dimsOf(call, 0, 1).size() == 1 ? 1
                                          : call.type(0).dims()[0];
}

Type floatsLikeFirst(const MetaCall& call) { return call.type(0).withDType(DType::Float32); }

Type encodedLabels(const MetaCall& call) {
  if (const auto* values = std::get_if<TensorData>(&call.op.getAttribute("values_tensor")))
    return call.type(0).withDType(values->dtype());
  for (const auto& [name, dtype] : {std::pair{"values_int64s", DType::Int64},
                                    {"values_floats", DType::Float32},
                                    {"values_strings", DType::String}}) {
    if (lengthOfList(call.op, name) > 0) return call.type(0).withDType(dtype);
  }
  const DType from = call.type(0).dtype();
  return call.type(0).withDType(from == DType::String  ? DType::Int64
                                : from == DType::Int64 ? DType::String
                                                       : DType::Unknown);
}

/// The labels, and then the scores. Of two classes, or of an SVM, the number of scores depends on
/// more than the number of classes.
Type classified(const MetaCall& call) {
  const std::int64_t names = lengthOfList(call.op, "classlabels_strings");
  if (call.result == 0) return {names > 0 ? DType::String : DType::Int64, {samplesOf(call)}};
  const std::int64_t classes = std::max({names, lengthOfList(call.op, "classlabels_ints"),
                                         lengthOfList(call.op, "classlabels_int64s")});
  const bool hasOneEach = call.op.getName().find("Tree") != std::string::npos ||
                          (classes > 2 && call.op.getName().find("Linear") != std::string::npos);
  return {DType::Float32, {samplesOf(call), hasOneEach && classes > 1 ? classes : Dim()}};
}

Type regressed(const MetaCall& call) {
  const std::string_view name = call.op.getDef().shortName();
  const char* count = name == "LinearRegressor" ? "targets" : "n_targets";
  const Dim targets = call.op.hasAttribute(count) ? boundedInt(call.op, count)
                      : name.starts_with("Tree")  ? Dim()
                                                  : 1;
  return {name == "TreeEnsemble" ? call.type(0).dtype() : DType::Float32,
          {samplesOf(call), targets}};
}

Type extractedFeatures(const MetaCall& call) {
  const Dim count = call.has(1) && call.type(1).hasRank() ? product(call.type(1).dims()) : Dim();
  // ONNX and ONNX Runtime disagree on the rank that a list gives.
  const bool isList = call.type(0).hasRank() && call.type(0).rank() == 1;
  return isList ? dtypeOfFirst(call) : withLastAxis(call, call.type(0).dtype(), count, true);
}

using TypeRule = Type (*)(const MetaCall&);

const std::map<std::string_view, TypeRule>& typeRules() {
  static const std::map<std::string_view, TypeRule> kRules{
      {"StringConcat", [](const MetaCall& call) { return broadcastAll(call, DType::String); }},
      {"RegexFullMatch", [](const MetaCall& call) { return call.type(0).withDType(DType::Bool); }},
      {"StringNormalizer",
       [](const MetaCall& call) { return withLastAxis(call, DType::String, Dim(), true); }},
      {"StringSplit",
       [](const MetaCall& call) {
         return call.result == 0 ? withLastAxis(call, DType::String, Dim(), false)
                                 : call.type(0).withDType(DType::Int64);
       }},
      {"TfIdfVectorizer",
       [](const MetaCall& call) {
         const Ints& places = call.op.getInts("ngram_indexes");
         return withLastAxis(call, DType::Float32,
                             places.empty() ? Dim() : Dim(std::ranges::max(places)) + 1, true);
       }},
      {"ai.onnx.ml::ArrayFeatureExtractor", extractedFeatures},
      {"ai.onnx.ml::Binarizer", likeFirst},
      {"ai.onnx.ml::CategoryMapper", encodedLabels},
      {"ai.onnx.ml::FeatureVectorizer",
       [](const MetaCall& call) {
         Dim width = 0;
         for (const std::int64_t each : call.op.getInts("inputdimensions")) width = width + each;
         return Type(DType::Float32, {samplesOf(call), width});
       }},
      {"ai.onnx.ml::Imputer", likeFirst},
      {"ai.onnx.ml::LabelEncoder", encodedLabels},
      {"ai.onnx.ml::LinearClassifier", classified},
      {"ai.onnx.ml::LinearRegressor", regressed},
      {"ai.onnx.ml::Normalizer", floatsLikeFirst},
      {"ai.onnx.ml::OneHotEncoder",
       [](const MetaCall& call) {
         return withLastAxis(
             call, DType::Float32,
             std::max(lengthOfList(call.op, "cats_int64s"), lengthOfList(call.op, "cats_strings")),
             false);
       }},
      {"ai.onnx.ml::SVMClassifier", classified},
      {"ai.onnx.ml::SVMRegressor", regressed},
      {"ai.onnx.ml::Scaler", floatsLikeFirst},
      {"ai.onnx.ml::TreeEnsemble", regressed},
      {"ai.onnx.ml::TreeEnsembleClassifier", classified},
      {"ai.onnx.ml::TreeEnsembleRegressor", regressed},
  };
  return kRules;
}

/// Nobody has checked the signature of an unknown operator, and what does not fit tells nothing.
Type typeByRule(const MetaCall& call) try {
  return call.has(0) ? typeRules().at(call.op.getName())(call) : Type();
} catch (const Error&) {
  return {};
}

}  // namespace

decltype(OpDef::meta) metaOfUnknown(std::string_view name) {
  return typeRules().contains(name) ? typeByRule : nullptr;
}

}  // namespace nom::repr::rows
