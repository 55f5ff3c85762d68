// The two promises: no released name goes, and what a release saved opens whole.
const fs = require('node:fs');
const path = require('node:path');
const library = require('reflexarc');

const objects = require('../fixtures/released/objects.cjs');
const { expectClose, useSession } = require('./core/support.js');

const folder = path.join(__dirname, '../fixtures/released');
const releases = fs
  .readdirSync(folder)
  .filter((name) => fs.existsSync(path.join(folder, name, 'expected.json')));
const fixture = useSession({ seed: 2 });

describe.each(releases)('release %s', (release) => {
  const expected = require(path.join(folder, release, 'expected.json'));

  test('every name that it exported is still there', () => {
    const present = objects.exportedNames(library, fixture.session);
    const gone = Object.entries(expected.exports).flatMap(([holder, names]) =>
      names
        .split(' ')
        .flatMap((name) => (present[holder].split(' ').includes(name) ? [] : `${holder}.${name}`)),
    );
    expect(gone).toEqual([]);
  });

  test.each(['model.safetensors', 'model.index'])(
    'its %s restores whole, and computes the same',
    async (file) => {
      const { session } = fixture;
      const { root } = objects.buildObjects(library, session);
      (await session.restore(root, path.join(folder, release, file))).assertConsumed();
      expect(objects.describeVariables(root)).toEqual(expected.variables);
      expectClose({ data: objects.resultsOf(session, root) }, expected.results);
    },
  );
});
