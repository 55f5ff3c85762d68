// Stands in for `import.meta.url` in the CommonJS build.
export const moduleUrl = globalThis.process?.getBuiltinModule?.('node:url').pathToFileURL(__filename).href;
