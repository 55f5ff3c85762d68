// Embind registers these types whether or not a binding has one. None does, so their converters can go.
/* global addToLibrary */
addToLibrary({
  _embind_register_std_wstring__deps: [],
  _embind_register_std_wstring: () => {},
  _embind_register_std_string__deps: [],
  _embind_register_std_string: () => {},
  // Without run-time types a type's name is its address, which C++ would need printf to write.
  $getTypeName__deps: [],
  $getTypeName: (type) => String(type),
  _embind_register_memory_view__deps: [],
  _embind_register_memory_view: () => {},
});
