// Embind registers these types whether or not a binding has one. None does, so their converters can go.
/* global addToLibrary */
addToLibrary({
  _embind_register_std_wstring__deps: [],
  _embind_register_std_wstring: () => {},
  _embind_register_memory_view__deps: [],
  _embind_register_memory_view: () => {},
});
