#include "graph/settings.h"

#include <bit>

namespace reflexarc {

void Spelling::addInteger(int64_t value) { numbers.push_back(value); }

void Spelling::addOne(const Dims& values) {
  addInteger(static_cast<int64_t>(values.size()));
  for (const int64_t value : values) addInteger(value);
}

void Spelling::addOne(double value) { addInteger(std::bit_cast<int64_t>(value)); }

Settings::Settings(const Settings& other) noexcept : held_(other.held_) {
  if (held_ != nullptr) ++held_->references;
}

Settings& Settings::operator=(Settings other) noexcept {
  std::swap(held_, other.held_);
  return *this;
}

Settings::~Settings() {
  if (held_ != nullptr && --held_->references == 0) delete held_;
}

void Settings::spellInto(Spelling& spelling) const {
  if (held_ != nullptr) held_->spell(spelling);
}

}  // namespace reflexarc
