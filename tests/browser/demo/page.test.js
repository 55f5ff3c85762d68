// One file runs them all, because Vite makes one build of a project at a time.
const { useSite } = require('./visitor.js');

jest.setTimeout(180_000);
useSite();
require('./scenes.js');
require('./own-file.js');
