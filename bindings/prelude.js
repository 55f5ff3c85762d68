// Emscripten puts this at the top of its glue, whose clock calls `performance.now()`. An AudioWorklet has only `Date`.
/* exported performance */
var performance = globalThis.performance ?? Date;
// The glue makes a URL of this, for a folder that is never used. Throwing there would take a millisecond.
/* exported _scriptName */
var _scriptName = 'file:///';
// Browsers refuse to decode a view of shared memory, which a session with threads has.
/* exported TextDecoder */
// eslint-disable-next-line no-redeclare -- inside the glue it is a local
var TextDecoder =
  globalThis.TextDecoder &&
  class extends globalThis.TextDecoder {
    decode(bytes) {
      return super.decode(bytes.slice());
    }
  };
