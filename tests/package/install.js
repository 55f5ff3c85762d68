const { execFile } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const root = path.resolve(__dirname, '../..');

/** Runs a command as a user would, without the settings that npm and Jest hand down. Gives all that it printed. */
function shell(cwd, command, args, extra = {}) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local)|JEST_|NODE_ENV$)/.test(name),
  );
  const env = { ...Object.fromEntries(inherited), NO_COLOR: '1', ...extra };
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env, maxBuffer: 1 << 26 }, (error, stdout, stderr) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout + stderr),
    );
  });
}

/** A copy of ./app outside the checkout, with two policies and their expected results. */
function createApp() {
  const app = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'reflexarc app ')));
  fs.cpSync(path.join(__dirname, 'app'), app, { recursive: true });
  const files = [
    'demo/public/policies/pendulum.onnx',
    'demo/public/policies/cartpole-late.zip',
    'tests/fixtures/demo/expected.json',
  ];
  for (const file of files) fs.copyFileSync(path.join(root, file), path.join(app, path.basename(file)));
  return app;
}

/** Such an app, with the package packed and installed in it. */
async function installApp() {
  const app = createApp();
  await shell(root, 'npm', ['pack', '--ignore-scripts', '--pack-destination', app]);
  const tarball = fs.readdirSync(app).find((file) => file.endsWith('.tgz'));
  // With no way to a toolchain, an install that tried to build would fail.
  const printed = await shell(app, 'npm', ['install', '--offline', `./${tarball}`], {
    REFLEXARC_CACHE: '/dev/null',
  });
  return { app, tarball, printed };
}

/** Runs the pendulum's policy under Node, with the library that the expression `load` gives. */
async function stepUnderNode(app, load, obs) {
  const script = `(async () => {
    const { step } = await import('./step.js');
    console.log(JSON.stringify((await step(${load}, 'pendulum.onnx', [${obs}]))()));
  })()`;
  return JSON.parse(await shell(app, process.execPath, ['--input-type=commonjs', '-e', script]));
}

const binary = (name) => path.join(root, 'node_modules/.bin', name);

/** Runs one of the checkout's tools in the app. */
const runTool = (app, name, ...args) => shell(app, process.execPath, [binary(name), ...args]);

/** What strict TypeScript says of the app's `NAME.mts`, as a module and as CommonJS. */
function typeErrors(app, name) {
  fs.copyFileSync(path.join(app, `${name}.mts`), path.join(app, `${name}.cts`));
  const options = '--noEmit --strict --module nodenext --target es2022 --skipDefaultLibCheck'.split(' ');
  return runTool(app, 'tsc', ...options, `${name}.mts`, `${name}.cts`);
}

module.exports = { root, shell, binary, runTool, typeErrors, createApp, installApp, stepUnderNode };
