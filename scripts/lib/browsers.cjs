// CommonJS, so that Jest can load it too.
const fs = require('node:fs');
const path = require('node:path');

/**
 * @param {string | undefined} setting
 * @param {string[]} names on PATH
 * @param {string[]} elsewhere
 */
function find(setting, names, elsewhere) {
  const folders = (process.env.PATH ?? '').split(path.delimiter);
  const onPath = names.flatMap((name) => folders.map((folder) => path.join(folder, name)));
  return (setting ? [setting] : [...onPath, ...elsewhere]).find((file) => fs.existsSync(file));
}

/** The full paths of the installed browsers. CHROMIUM_PATH and FIREFOX_PATH override the search. */
exports.chromiumPath = find(
  process.env.CHROMIUM_PATH,
  ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'],
  ['/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'],
);
exports.firefoxPath = find(
  process.env.FIREFOX_PATH,
  ['firefox-esr', 'firefox'],
  ['/Applications/Firefox.app/Contents/MacOS/firefox'],
);
/** The shell of Safari's engine, JavaScriptCore. */
exports.jscPath = find(
  process.env.JSC_PATH,
  ['jsc'],
  ['/System/Library/Frameworks/JavaScriptCore.framework/Versions/Current/Helpers/jsc'],
);
