// Bundles the program into dist/. Commands and features are separate chunks, loaded only when used.
import { rmSync } from "node:fs";
import { build } from "esbuild";

const options = {
  bundle: true,
  format: "esm",
  platform: "node",
  target: "node20.19",
  // V8 keeps each script's source in memory, so less text is less memory. Names stay, for stack traces and profiles.
  minifyWhitespace: true,
  minifySyntax: true,
  legalComments: "linked",
  logLevel: "warning",
  // Bundled CommonJS packages call require() for Node's own modules.
  banner: {
    js: 'import { createRequire as bundleRequire } from "node:module"; const require = bundleRequire(import.meta.url);',
  },
};

rmSync("dist", { recursive: true, force: true });
await Promise.all([
  build({ ...options, entryPoints: { signalbox: "src/cli/main.ts" }, outdir: "dist", splitting: true }),
  build({
    entryPoints: ["main.ts", "index.html", "style.css"].map((file) => `src/console/page/${file}`),
    outdir: "dist/console",
    bundle: true,
    format: "esm",
    loader: { ".html": "copy" },
    logLevel: "warning",
  }),
  // Programs that the sandbox starts. Each is one file, which can stand alone.
  build({
    ...options,
    entryPoints: {
      supervisor: "src/sandbox/supervisor/main.ts",
      application: "src/sandbox/demo/application.ts",
      backend: "src/sandbox/demo/backend.ts",
    },
    outdir: "dist/sandbox",
    outExtension: { ".js": ".mjs" },
  }),
]);
