// The examples of the docs compile under TypeScript's `strict`. They are JavaScript, so parameters have no types.
const fs = require('node:fs');
const path = require('node:path');
const ts = require('typescript');

const { blocksOf } = require('./examples.js');
const { pages, read, root } = require('./manual.js');

const types = path.join(root, 'dist/types/esm');
const PRELUDE =
  "import { createSession, nest, nn, ops, optim, ReflexarcError, spec } from 'reflexarc'; const session = await createSession();";

/** Each block is a scope inside the one before it, and keeps its lines' numbers. */
function programOf(markdown) {
  const blocks = blocksOf(markdown).filter(({ runs }) => runs);
  const lines = [PRELUDE];
  for (const { line, code } of blocks) {
    const checked = code
      .replace(/^.*\/\/ throws .*$/gm, '')
      .replace(/^import (.+) from ('.+');/gm, (_, names, from) => {
        const pattern = /^\w+$/.test(names)
          ? `{ default: ${names} }`
          : names.replace('* as ', '').replaceAll(' as ', ': ');
        return `const ${pattern} = await import(${from});`;
      });
    while (lines.length < line - 1) lines.push('');
    lines.push('{', ...checked.trimEnd().split('\n'));
  }
  return lines.join('\n') + '}'.repeat(blocks.length).padStart(blocks.length + 1, '\n');
}

// A development build has no types.
(fs.existsSync(types) || process.env.CI ? test : test.skip)(
  'the examples compile',
  () => {
    const sources = new Map(pages.map((page) => [path.join(root, `${page}.mjs`), programOf(read(page))]));
    const options = {
      checkJs: true,
      allowJs: true,
      noEmit: true,
      strict: true,
      noImplicitAny: false,
      skipLibCheck: true,
      target: ts.ScriptTarget.ES2023,
      module: ts.ModuleKind.NodeNext,
      types: ['node'],
      paths: { reflexarc: [`${types}/index.d.ts`], 'reflexarc/*': [`${types}/*.d.ts`] },
    };
    const host = ts.createCompilerHost(options);
    host.readFile = (file) => sources.get(file) ?? ts.sys.readFile(file);
    const faults = ts.getPreEmitDiagnostics(ts.createProgram([...sources.keys()], options, host));
    expect(ts.formatDiagnostics(faults, host)).toBe('');
  },
  300_000,
);
