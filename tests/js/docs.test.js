const { blocksOf, runExamples } = require('./examples.js');
const { deadLinks, docs, pages, read, root } = require('./manual.js');

test.each(pages.filter((page) => blocksOf(read(page)).length))('the examples of %s run', (page) =>
  runExamples(read(page)),
);

test.each(pages)('the links of %s lead to files and headings', (page) => {
  expect(deadLinks(root, page)).toEqual([]);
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
