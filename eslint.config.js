import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

const unused = ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }];

export default typescript.config(
  { ignores: ['build/', 'dist/', 'demo/dist/'] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ['error', 'always', { null: 'ignore' }],
      'no-eval': 'error',
      'no-implied-eval': 'error',
      'no-unused-vars': unused,
      'prefer-const': ['error', { destructuring: 'all' }],
      // Text from a file must stay text.
      'no-restricted-properties': ['error', { property: 'innerHTML' }, { property: 'insertAdjacentHTML' }],
    },
  },
  {
    files: ['**/*.{ts,mts,cts}'],
    extends: [typescript.configs.recommended],
    rules: { '@typescript-eslint/no-unused-vars': unused },
  },
  { files: ['**/*.{js,mjs,cjs}'], languageOptions: { globals: globals.node } },
  { files: ['bindings/*.js'], languageOptions: { sourceType: 'script', globals: { performance: 'off' } } },
  {
    files: ['tests/**'],
    languageOptions: { globals: { ...globals.jest, ...globals.browser, ...globals.audioWorklet } },
  },
);
