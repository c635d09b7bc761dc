// A JSON object in the making. It keeps nlohmann-json's heavy header in one source file.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace nom::tasks {

class Json {
 public:
  using Scalar = std::variant<bool, std::int64_t, std::size_t, double, std::string>;

  Json();
  Json(Json&& other) noexcept;
  Json& operator=(Json&& other) noexcept;
  ~Json();

  Json& set(const std::string& key, const Scalar& value);
  Json& set(const std::string& key, const std::vector<std::string>& list);
  Json& set(const std::string& key, const std::vector<std::int64_t>& list);
  Json& set(const std::string& key, const Json& object);
  Json& set(const std::string& key, const std::vector<Json>& objects);

  std::string text() const;

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

}  // namespace nom::tasks
