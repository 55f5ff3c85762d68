import fs from 'node:fs';
import path from 'node:path';

import * as esbuild from 'esbuild';

import { orderFunctions } from './function-order.mjs';
import { Failure, root, runPackage } from './shell.mjs';

const dist = path.join(root, 'dist');

/**
 * Resolves the two modules that the build generates, and leaves the package's other files as imports.
 * @param {{ glue: string, wasm: string, extension: string }} parts
 * @returns {esbuild.Plugin}
 */
function generatedModules({ glue, wasm, extension }) {
  return {
    name: 'generated',
    setup(build) {
      build.onResolve({ filter: /^reflexarc:/ }, ({ path: name, kind }) =>
        name === 'reflexarc:embedded' && kind !== 'entry-point'
          ? { path: `./embedded${extension}`, external: true }
          : { path: name, namespace: 'generated' },
      );
      build.onResolve({ filter: /^\.\/index\.js$/ }, ({ importer }) =>
        importer === path.join(root, 'web/inline.ts')
          ? { path: `./index${extension}`, external: true }
          : undefined,
      );
      build.onLoad({ filter: /glue/, namespace: 'generated' }, () => ({
        // The glue ends by offering itself to CommonJS and AMD loaders, which bundlers would act on.
        contents: `${fs.readFileSync(glue, 'utf8')}\nexport default createGlue;`.replace(
          /if\s*\(\s*typeof exports\s*===?\s*['"]object['"][^]*(?=\nexport default)/,
          '',
        ),
      }));
      build.onLoad({ filter: /embedded/, namespace: 'generated' }, () => ({
        contents: `export const base64 = '${fs.readFileSync(wasm, 'base64')}';`,
      }));
    },
  };
}

/**
 * The optimiser renames a module's imports and exports, and one glue must fit both modules.
 * @param {string} plain
 * @param {string} relaxed
 */
function checkSameLinkage(plain, relaxed) {
  const linkage = (/** @type {string} */ glue) =>
    String(
      fs.readFileSync(glue, 'utf8').match(/wasmImports\s*=\s*\{[^}]*\}|[\w$]+\s*=\s*wasmExports\[[^\]]+\]/g),
    );
  if (linkage(plain) !== linkage(relaxed)) {
    throw new Failure(
      'The plain and relaxed modules have different imports or exports, so they cannot share a glue.',
    );
  }
}

function writeTypes() {
  const [esm, cjs] = [path.join(dist, 'types/esm'), path.join(dist, 'types/cjs')];
  runPackage('tsc', ['-p', 'web', '--noEmit', 'false', '--emitDeclarationOnly', '--outDir', esm]);
  fs.cpSync(esm, cjs, { recursive: true });
  fs.writeFileSync(path.join(cjs, 'package.json'), '{ "type": "commonjs" }\n');
}

/**
 * Writes dist/ from the linked modules in `folder`.
 * @param {string} folder
 * @param {{ plain: string, relaxed: string, minify: boolean, types: boolean }} modules their CMake targets
 */
export async function bundle(folder, { plain, relaxed, minify, types }) {
  const glue = path.join(folder, `${plain}.js`);
  const [wasm, relaxedWasm] = [plain, relaxed]
    .map((target) => path.join(folder, `${target}.wasm`))
    .map((file) => (minify ? orderFunctions(file) : file));
  checkSameLinkage(glue, path.join(folder, `${relaxed}.js`));
  fs.rmSync(dist, { recursive: true, force: true });
  fs.mkdirSync(dist);
  fs.copyFileSync(wasm, path.join(dist, 'reflexarc.wasm'));
  fs.copyFileSync(relaxedWasm, path.join(dist, 'reflexarc-relaxed.wasm'));

  /** @type {(extension: string, options: esbuild.BuildOptions) => Promise<unknown>} */
  const write = (extension, options) =>
    esbuild.build({
      absWorkingDir: root,
      entryPoints: { index: './web/index.ts', inline: './web/inline.ts', embedded: 'reflexarc:embedded' },
      outdir: dist,
      outExtension: { '.js': extension },
      bundle: true,
      target: 'es2022',
      // Names stay: they show in stack traces and are the default names of networks.
      minifyWhitespace: minify,
      minifySyntax: minify,
      plugins: [generatedModules({ glue, wasm, extension })],
      ...options,
    });
  await write('.js', { format: 'esm' });
  await write('.cjs', {
    format: 'cjs',
    platform: 'node',
    // Jest refuses import() without a flag.
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl' },
    inject: ['./scripts/lib/module-url.mjs'],
  });
  if (types) writeTypes();
}
