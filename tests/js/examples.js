// Runs the ```js blocks of a Markdown page. docs/contributing.md gives the conventions.
const { execFileSync } = require('node:child_process');
const path = require('node:path');
const reflexarc = require('reflexarc');

const { root } = require('./manual.js');

/** A number in an expected value, with the precision that it was written to. */
class Written {
  constructor(text) {
    const [digits, exponent = 0] = text.split('e');
    const decimals = digits.split('.')[1]?.length;
    this.value = Number(text);
    this.slack = decimals ? 0.51 * 10 ** (exponent - decimals) : 1e-6 * Math.abs(this.value);
  }
}

function agrees(got, wanted) {
  if (wanted instanceof Written)
    return typeof got !== 'object' && Math.abs(Number(got) - wanted.value) <= wanted.slack;
  if (wanted === null || typeof wanted !== 'object') return Object.is(got, wanted);
  if (got === null || typeof got !== 'object') return false;
  if (Array.isArray(wanted)) {
    const items = Symbol.iterator in got ? [...got] : undefined;
    return items?.length === wanted.length && wanted.every((item, i) => agrees(items[i], item));
  }
  return Object.entries(wanted).every(([key, item]) => agrees(got[key], item));
}

const STRING_OR_NUMBER = /'[^']*'|"[^"]*"|(?<![\w.])-?\d+(\.\d+)?(e-?\d+)?(?![\w.])/g;

function withChecks(code) {
  const keepDigits = (token) => (/^['"]/.test(token) ? token : `$written('${token}')`);
  return code
    .replace(/^import (?!type)(.+) from ('.+');/gm, (_, names, from) => {
      return `const ${names.replace('* as ', '').replaceAll(' as ', ': ')} = $require(${from});`;
    })
    .replace(/^( *)(.+?); *\/\/ => (.+)$/gm, (line, indent, expression, wanted) => {
      const name = expression.match(/^(?:const|let) (\w+) =/)?.[1];
      const check = `$check(${name ?? expression}, (${wanted.replace(STRING_OR_NUMBER, keepDigits)}), ${JSON.stringify(line)});`;
      return indent + (name ? `${expression}; ${check}` : check);
    })
    .replace(/^( *)(.+?); *\/\/ throws [`']?(\w+).*$/gm, "$1await $throws(async () => { $2; }, '$3');");
}

const helpers = {
  $require: require,
  $written: (text) => new Written(text),
  $check(got, wanted, line) {
    if (!agrees(got, wanted))
      throw new Error(`${line.trim()}\nbut it is ${require('node:util').inspect(got, { depth: 5 })}`);
  },
  $throws: (run, code) => expect(run()).rejects.toMatchObject({ name: 'ReflexarcError', code }),
};

function declaredNames(code) {
  const declarations = code.matchAll(
    /^(?:(?:const|let) ([[{][^=]*[\]}]|\w+) *[=;]|(?:class|(?:async )?function) (\w+))/gm,
  );
  return [...declarations].flatMap(([, pattern, name]) => name ?? pattern.match(/\w+(?!\w| *:)/g));
}

/** @returns {{ line: number, code: string, runs: boolean }[]} */
function blocksOf(markdown) {
  const files = [...markdown.matchAll(/^<!-- files:([^]*?)-->/gm)]
    .flatMap(([, list]) => list.split(','))
    .map((pair) => pair.split('=').map((side) => side.trim()));
  const withFiles = (code) =>
    files.reduce(
      (text, [name, file]) => text.replaceAll(`'${name}'`, JSON.stringify(path.join(root, file))),
      code,
    );
  const blocks = markdown.matchAll(
    /^<!-- setup:([^]*?)-->|^(<!-- browser -->\s*)?```(?:js|javascript)\n([^]*?)^```/gm,
  );
  return [...blocks].map((match) => ({
    line: markdown.slice(0, match.index).split('\n').length,
    code: withFiles(match[1]?.trim().replace(/; +(?=const |let )/g, ';\n') ?? match[3]),
    runs: !match[2],
  }));
}

async function runExamples(markdown) {
  const session = await reflexarc.createSession({ seed: 0 });
  const scope = { ...reflexarc, ...helpers, session, console: { ...console, log() {}, table() {} } };
  for (const { line, code, runs } of blocksOf(markdown)) {
    try {
      if (!runs) {
        execFileSync(process.execPath, ['--input-type=module', '--check'], { input: code, stdio: 'pipe' });
        continue;
      }
      const body = withChecks(code);
      const source = `return (async () => { ${body}\nreturn { ${declaredNames(body)} }; })();`;
      Object.assign(scope, await new Function(...Object.keys(scope), source)(...Object.values(scope)));
    } catch (cause) {
      throw new Error(`the example at line ${line}: ${cause.message}`, { cause });
    }
  }
  session.close();
}

module.exports = { blocksOf, runExamples };
