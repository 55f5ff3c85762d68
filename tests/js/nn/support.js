const fs = require('node:fs');
const path = require('node:path');
const { nest } = require('reflexarc');

const core = require('../core/support.js');

const fixturePath = (name) => path.join(__dirname, '../../fixtures/nn', name);

/** The scripts write infinities as text. */
function fixtureCases(name) {
  const revive = (_, value) =>
    typeof value === 'string' && value.endsWith('Infinity') ? Number(value) : value;
  return JSON.parse(fs.readFileSync(fixturePath(name), 'utf8'), revive);
}

function expectTensors(actual, expected, tolerance) {
  expect(nest.paths(actual)).toEqual(nest.paths(expected));
  nest.map(
    (got, wanted) => {
      expect(got.shape).toEqual(wanted.shape);
      core.expectClose(got, core.numbers(wanted), tolerance);
    },
    actual,
    expected,
  );
}

/** Each variable's elements, by path. */
function valuesOf(module) {
  return Object.fromEntries(
    [...module.namedVariables()].map(([name, item]) => [name, core.numbers(item.get())]),
  );
}

function expectRejection(code, promise, message = /./) {
  return expect(promise).rejects.toMatchObject({
    name: 'ReflexarcError',
    code,
    message: expect.stringMatching(message),
  });
}

module.exports = {
  ...core,
  expectRejection,
  expectTensors,
  fixtureCases,
  fixturePath,
  valuesOf,
};
