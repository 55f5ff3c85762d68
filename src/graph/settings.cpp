#include "graph/settings.h"

#include <bit>
#include <cstring>

namespace reflexarc {
namespace {

uint64_t stirred(uint64_t hash, uint64_t number) {
  return (hash ^ number ^ hash >> 29) * 0x9e3779b97f4a7c15ULL;
}

}  // namespace

void Spelling::hashAlso(std::span<const uint8_t> bytes) {
  size_t at = 0;
  for (uint64_t word = 0; at + sizeof word <= bytes.size(); at += sizeof word) {
    std::memcpy(&word, bytes.data() + at, sizeof word);
    hash_ = stirred(hash_, word);
  }
  for (; at < bytes.size(); ++at) hash_ = stirred(hash_, bytes[at]);
}

void Spelling::addInteger(int64_t value) {
  hash_ = stirred(hash_, value);
  if (numbers_ != nullptr) numbers_->push_back(value);
}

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
