// Finds the package's own files, whether this code runs from the source tree or from the bundle.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";

const FROM_SOURCE = import.meta.url.endsWith(".ts");

export function packageFile(path: string): string {
  const file = join(fileURLToPath(new URL(FROM_SOURCE ? "../.." : "..", import.meta.url)), path);
  if (!existsSync(file)) throw new Error(`${file} is missing. Run "npm run build".`);
  return file;
}

/** It needs no build, so that the generators can start an API server while the source does not compile. */
export function supervisorCommand(): string[] {
  if (!FROM_SOURCE) return [process.execPath, packageFile("dist/sandbox/supervisor.mjs")];
  const loader = pathToFileURL(createRequire(import.meta.url).resolve("tsx")).href;
  return [process.execPath, "--import", loader, packageFile("src/sandbox/supervisor/main.ts")];
}
