import { buildTargets } from './cmake.mjs';
import { installDependencies } from './dependencies.mjs';

/**
 * Builds dist/. A `dev` build links quickly, keeps function names, and has no relaxed SIMD and no types.
 * @param {{ dev?: boolean, types?: boolean }} [options]
 */
export async function buildPackage({ dev = false, types = !dev } = {}) {
  installDependencies();
  const [plain, relaxed] = dev ? ['dev', 'dev'] : ['plain', 'relaxed'];
  const folder = buildTargets(dev ? 'wasm' : 'release', [plain, relaxed, 'add_ons']);
  // Imported late, because it needs the packages that were just installed.
  const { bundle } = await import('./bundle.mjs');
  await bundle(folder, { plain, relaxed, minify: !dev, types });
}
