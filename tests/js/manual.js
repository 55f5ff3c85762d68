// The pages of the manual, and their links.
const fs = require('node:fs');
const path = require('node:path');

const root = path.resolve(__dirname, '../..');
const read = (page) => fs.readFileSync(path.join(root, page), 'utf8');
const docs = fs
  .readdirSync(path.join(root, 'docs'), { recursive: true })
  .filter((file) => file.endsWith('.md'));
const pages = ['README.md', ...docs.map((file) => `docs/${file}`)];

const withoutCode = (file) => fs.readFileSync(file, 'utf8').replace(/```[^]*?```/g, '');

/** As GitHub makes them. */
const anchorsOf = (file) =>
  [...withoutCode(file).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

/** The links of a page that lead to no file or no heading, in the copy of the manual under `folder`. */
function deadLinks(folder, page) {
  const from = path.join(folder, page);
  const links = withoutCode(from)
    .replace(/`[^`]*`/g, '')
    .matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g);
  const isAlive = ([, target, anchor]) => {
    const file = target ? path.join(path.dirname(from), target) : from;
    return fs.existsSync(file) && (!anchor || anchorsOf(file).includes(anchor));
  };
  return [...links].filter((link) => !isAlive(link)).map(([link]) => `${page}: ${link}`);
}

module.exports = { deadLinks, docs, pages, read, root };
