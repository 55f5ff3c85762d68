import fs from 'node:fs';
import path from 'node:path';

import * as esbuild from 'esbuild';
import { minify as terser } from 'terser';

import { addOnModules, addOnsIn, formatDeclarations } from './add-ons.mjs';
import { orderFunctions } from './function-order.mjs';
import { Failure, root, runPackage } from './shell.mjs';

const dist = path.join(root, 'dist');

// Vite warns of any chunk over 500 kB, even one that a page never asks for.
const EMBEDDED_PART_LENGTH = 480_000;

// A Vite build always copies the wasm. It drops the imports after this line, which it could not split from a worker.
const NOT_IN_VITE_BUILDS = `if (import.meta.env?.PROD) throw new Error('there is no embedded copy');`;

/**
 * The source of each module that embeds the wasm, by name: the parts, and two ways to join them.
 * @param {string} wasm
 * @returns {Record<string, string>}
 */
function embeddingModules(wasm) {
  const base64 = fs.readFileSync(wasm, 'base64');
  const parts = Array.from({ length: Math.ceil(base64.length / EMBEDDED_PART_LENGTH) }, (_, part) => part);
  const textOf = (/** @type {number} */ part) =>
    base64.slice(part * EMBEDDED_PART_LENGTH, (part + 1) * EMBEDDED_PART_LENGTH);
  return {
    ...Object.fromEntries(
      parts.map((part) => [`embedded-${part}`, `export const text = '${textOf(part)}';`]),
    ),
    embedded: `${parts.map((part) => `import { text as part${part} } from 'reflexarc:embedded-${part}';`).join('')}
      export const base64 = ${parts.map((part) => `part${part}`).join(' + ')};`,
    'embedded-lazily': `export async function importBase64() {
      ${NOT_IN_VITE_BUILDS}
      const parts = await Promise.all([${parts.map((part) => `import('reflexarc:embedded-${part}')`).join()}]);
      return parts.map(({ text }) => text).join('');
    }`,
  };
}

const isEmbeddedPart = (/** @type {string} */ name) => /^embedded-\d+$/.test(name);

/**
 * The glue ends by offering itself to CommonJS and AMD loaders, which bundlers would act on.
 * @param {string} glue
 */
function glueModule(glue) {
  const offer = /if\s*\(\s*typeof exports\s*===?\s*['"]object['"][^]*/;
  return `${fs.readFileSync(glue, 'utf8').replace(offer, '')}\nexport default createGlue;`;
}

async function workerModule() {
  const entryPoints = ['./web/threads/worker.ts'];
  const options = { absWorkingDir: root, entryPoints, bundle: true, minify: true, target: 'es2022' };
  const { outputFiles } = await esbuild.build({ ...options, write: false });
  return `export const source = ${JSON.stringify(outputFiles[0].text)};`;
}

/**
 * Resolves `reflexarc:NAME` to a generated source, and leaves the package's other files as imports.
 * @param {Record<string, string>} sources
 * @param {string} extension
 * @returns {esbuild.Plugin}
 */
function generatedModules(sources, extension) {
  return {
    name: 'generated',
    setup(build) {
      build.onResolve({ filter: /^reflexarc:/ }, ({ path: specifier, kind }) => {
        const name = specifier.slice('reflexarc:'.length);
        return isEmbeddedPart(name) && kind !== 'entry-point'
          ? { path: `./${name}${extension}`, external: true }
          : { path: name, namespace: 'generated' };
      });
      build.onResolve({ filter: /^\.\/index\.js$/ }, ({ importer }) =>
        importer === path.join(root, 'web/inline.ts')
          ? { path: `./index${extension}`, external: true }
          : undefined,
      );
      build.onLoad({ filter: /./, namespace: 'generated' }, ({ path: name }) => ({
        contents: sources[name],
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

/**
 * Classes keep their names, which are the default names of networks. esbuild can keep only all names or none.
 * @param {string} file
 */
async function shortenNames(file) {
  const source = fs.readFileSync(file, 'utf8');
  const reserved = source.match(/[\w$]+(?==class\b)/g) ?? [];
  const options = { compress: false, module: file.endsWith('.js'), toplevel: true, keep_classnames: true };
  fs.writeFileSync(file, (await terser(source, { ...options, mangle: { reserved } })).code ?? '');
}

/** @param {import('./add-ons.mjs').AddOn[]} addOns */
function writeTypes(addOns) {
  const [esm, cjs] = [path.join(dist, 'types/esm'), path.join(dist, 'types/cjs')];
  runPackage('tsc', ['-p', 'web', '--noEmit', 'false', '--emitDeclarationOnly', '--outDir', esm]);
  fs.writeFileSync(path.join(esm, 'formats.d.ts'), formatDeclarations(addOns));
  fs.cpSync(esm, cjs, { recursive: true });
  fs.writeFileSync(path.join(cjs, 'package.json'), '{ "type": "commonjs" }\n');
}

/** It imports the package by name, as any other user does. */
function writeCommandLine() {
  return esbuild.build({
    absWorkingDir: root,
    entryPoints: { cli: './cli/main.ts' },
    outdir: dist,
    bundle: true,
    format: 'esm',
    platform: 'node',
    packages: 'external',
  });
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
  const addOns = addOnsIn(folder);
  if (minify) for (const addOn of addOns) addOn.built = orderFunctions(addOn.built, true);
  for (const { built, file } of addOns) fs.copyFileSync(built, path.join(dist, file));

  const sources = {
    glue: glueModule(glue),
    worker: await workerModule(),
    ...embeddingModules(wasm),
    ...addOnModules(addOns),
  };
  const parts = Object.keys(sources)
    .filter(isEmbeddedPart)
    .map((name) => [name, `reflexarc:${name}`]);
  /** @type {(extension: string, options: esbuild.BuildOptions) => Promise<unknown>} */
  const write = (extension, options) =>
    esbuild.build({
      absWorkingDir: root,
      entryPoints: {
        index: './web/index.ts',
        inline: './web/inline.ts',
        run: './web/run.ts',
        formats: 'reflexarc:formats',
        ...Object.fromEntries(parts),
      },
      outdir: dist,
      outExtension: { '.js': extension },
      bundle: true,
      target: 'es2022',
      minifyWhitespace: minify,
      minifySyntax: minify,
      plugins: [generatedModules(sources, extension)],
      ...options,
    });
  await write('.js', { format: 'esm' });
  await write('.cjs', {
    format: 'cjs',
    platform: 'node',
    // Jest refuses import() without a flag.
    supported: { 'dynamic-import': false },
    define: { 'import.meta.url': 'moduleUrl', 'import.meta.env': 'undefined' },
    inject: ['./scripts/lib/module-url.mjs'],
  });
  if (minify)
    for (const file of ['index.js', 'index.cjs', 'run.js', 'run.cjs'])
      await shortenNames(path.join(dist, file));
  await writeCommandLine();
  if (types) writeTypes(addOns);
}
