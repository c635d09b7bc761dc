#include "nomnigraph/Tasks/Json.h"

#include <nlohmann/json.hpp>

namespace nom::tasks {

struct Json::Value {
  nlohmann::json json = nlohmann::json::object();
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::set(const std::string& key, const Scalar& value) {
  std::visit([&](const auto& each) { value_->json[key] = each; }, value);
  return *this;
}

Json& Json::set(const std::string& key, const std::vector<std::string>& list) {
  value_->json[key] = list;
  return *this;
}

Json& Json::set(const std::string& key, const std::vector<std::int64_t>& list) {
  value_->json[key] = list;
  return *this;
}

Json& Json::set(const std::string& key, const Json& object) {
  value_->json[key] = object.value_->json;
  return *this;
}

Json& Json::set(const std::string& key, const std::vector<Json>& objects) {
  nlohmann::json& list = value_->json[key] = nlohmann::json::array();
  for (const Json& each : objects) list.push_back(each.value_->json);
  return *this;
}

std::string Json::text() const {
  // Names in a model need not be UTF-8.
  return value_->json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace nom::tasks
