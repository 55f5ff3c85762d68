#pragma once

namespace reflexarc {

/// Says which C++ class an opaque object has. Each such class has one, as `kObjectClass`.
struct ObjectClass {
  const char* name;
};

/// Lets a host hold a `std::shared_ptr<Class>` by a handle. Goes in the public part of the class.
#define REFLEXARC_OBJECT_CLASS(Class) \
  using ObjectBase = Class;           \
  static constexpr ::reflexarc::ObjectClass kObjectClass { #Class }

}  // namespace reflexarc
