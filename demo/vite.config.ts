import { defineConfig } from 'vite';

export default defineConfig({
  root: import.meta.dirname,
  // Relative addresses, so that the built files work under any path.
  base: './',
  server: { open: !process.env.CI },
  // MuJoCo's module is too large to bundle ahead, and has no dependencies.
  optimizeDeps: { exclude: ['@mujoco/mujoco'] },
  build: { target: 'es2022', chunkSizeWarningLimit: 2000 },
});
