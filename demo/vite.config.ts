import path from 'node:path';

import { createSession } from 'reflexarc';
import { defineConfig, type Plugin } from 'vite';

/** Serves, or writes among the static files, `NAME.wasm` compiled from `public/NAME.onnx`. */
function compiledPolicy(name: string): Plugin {
  const compile = async () => {
    const session = await createSession();
    try {
      const policy = await session.load(path.join(import.meta.dirname, `public/${name}.onnx`));
      return await session.compile(session.makeCallable(policy), { weights: 'float16' });
    } finally {
      session.close();
    }
  };
  return {
    name: 'compiled-policy',
    configureServer({ middlewares }) {
      middlewares.use(`/${name}.wasm`, (_request, response, next) => {
        compile().then((bytes) => response.setHeader('content-type', 'application/wasm').end(bytes), next);
      });
    },
    async generateBundle() {
      this.emitFile({ type: 'asset', fileName: `${name}.wasm`, source: await compile() });
    },
  };
}

export default defineConfig({
  root: import.meta.dirname,
  // Relative addresses, so that the built files work under any path.
  base: './',
  plugins: [compiledPolicy('policies/quadruped')],
  server: { open: !process.env.CI },
  // Found late, in a section that is imported when it is seen, these would reload the page.
  optimizeDeps: {
    include: ['three', 'three/addons/geometries/RoundedBoxGeometry.js'],
    exclude: ['@mujoco/mujoco'],
  },
  build: { target: 'es2022', chunkSizeWarningLimit: 2000 },
});
