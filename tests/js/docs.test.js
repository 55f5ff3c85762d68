const fs = require('node:fs');
const path = require('node:path');

const { blocksOf, docs, pages, read, root, runExamples } = require('./examples.js');

test.each(pages.filter((page) => blocksOf(read(page)).length))('the examples of %s run', (page) =>
  runExamples(read(page)),
);

test.each(pages)('the links of %s lead to files', (page) => {
  const prose = read(page).replace(/```[^]*?```|`[^`]*`/g, '');
  const targets = [...prose.matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => target);
  expect(targets.filter((target) => !fs.existsSync(path.join(root, path.dirname(page), target)))).toEqual([]);
});

test('the README lists every page', () => {
  expect(docs.filter((file) => !read('README.md').includes(`(docs/${file})`))).toEqual([]);
});

test.each([
  '0.7616; // => 0.75',
  '[1, 2]; // => [1]',
  "({ a: 'x' }); // => { a: 'y' }",
  'NaN; // => 1',
  '1; // throws shape',
])('a wrong example fails: %s', async (code) => {
  await expect(runExamples(`\`\`\`js\n${code}\n\`\`\``)).rejects.toThrow('the example at line 1');
});
