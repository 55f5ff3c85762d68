// Emscripten puts this at the top of its glue, whose clock calls `performance.now()`. An AudioWorklet has only `Date`.
/* exported performance */
var performance = globalThis.performance ?? Date;
