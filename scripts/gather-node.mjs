// Copies the running Node.js into a folder, with its libraries and their loader, so that it runs in any Linux image:
//   FOLDER/ld.so --library-path FOLDER FOLDER/node
import { copyFileSync, mkdirSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";

const [folder] = process.argv.slice(2);
mkdirSync(folder, { recursive: true });
copyFileSync(process.execPath, join(folder, "node"));
// The kernel's own library is listed too, but has no path.
for (const library of process.report.getReport().sharedObjects.filter(isAbsolute)) {
  const name = basename(library);
  copyFileSync(library, join(folder, name.startsWith("ld-") ? "ld.so" : name));
}
