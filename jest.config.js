const shared = {
  transform: {},
  moduleNameMapper: {
    '^reflexarc$': '<rootDir>/dist/index.cjs',
    '^reflexarc/run$': '<rootDir>/dist/run.cjs',
    '^reflexarc/formats$': '<rootDir>/dist/formats.cjs',
    '^reflexarc/inline$': '<rootDir>/dist/inline.cjs',
  },
};

export default {
  testTimeout: 60_000,
  projects: ['js', 'browser', 'package'].map((name) => ({
    ...shared,
    displayName: name,
    roots: ['<rootDir>/tests'],
    testMatch: [`<rootDir>/tests/${name}/**/*.test.js`],
  })),
};
