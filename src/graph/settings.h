#pragma once

#include <span>
#include <type_traits>
#include <utility>

#include "core/shape.h"

namespace reflexarc {

/// Settings spelled out as numbers, to hash and compare them.
class Spelling {
 public:
  /// Only hashes the numbers, unless it is given a list for them.
  explicit Spelling(Dims* numbers = nullptr) : numbers_(numbers) {}

  template <class... Fields>
  void add(const Fields&... fields) {
    (addOne(fields), ...);
  }

  /// Leaves them out of the list.
  void hashAlso(std::span<const uint8_t> bytes);
  /// Quick, and good enough where equal hashes are then compared.
  uint64_t hash() const { return hash_; }

 private:
  void addInteger(int64_t value);
  void addOne(const Dims& values);
  void addOne(double value);
  template <class T>
  void addOne(const T& field) {
    if constexpr (std::is_scalar_v<T>) {
      addInteger(static_cast<int64_t>(field));
    } else {
      field.spell(*this);
    }
  }

  Dims* numbers_;
  uint64_t hash_ = 0;
};

/// A node's named attributes: one immutable struct, which copies of the node share. The struct's `spell` must
/// list every field.
class Settings {
 public:
  Settings() = default;
  template <class T>
  requires requires(const T& fields, Spelling& spelling) { fields.spell(spelling); }
  Settings(T fields) : held_(new Holder<T>(std::move(fields))) {}
  Settings(const Settings& other) noexcept;
  Settings(Settings&& other) noexcept : held_(std::exchange(other.held_, nullptr)) {}
  Settings& operator=(Settings other) noexcept;
  ~Settings();

  explicit operator bool() const { return held_ != nullptr; }
  /// `T` must be the struct that the node's primitive declares.
  template <class T>
  const T& as() const {
    return static_cast<const Holder<T>*>(held_)->fields;
  }
  void spellInto(Spelling& spelling) const;

 private:
  struct Held {
    virtual ~Held() = default;
    virtual void spell(Spelling& spelling) const = 0;
    uint32_t references = 1;
  };
  template <class T>
  struct Holder final : Held {
    explicit Holder(T&& given) : fields(std::move(given)) {}
    void spell(Spelling& spelling) const override { fields.spell(spelling); }
    T fields;
  };

  Held* held_ = nullptr;
};

}  // namespace reflexarc
