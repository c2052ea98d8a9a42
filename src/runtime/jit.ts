import { setFlagsFromString } from "node:v8";

/**
 * An operator's time is spread thinly over thousands of functions, and optimizing them all costs a fifth of a start-up's
 * CPU, which they never win back. This makes a function run about seven times as long before it is optimized. Later
 * versions of Node.js have a cheaper compiler for that stage, and not this flag.
 */
export function optimizeSparingly(): void {
  if (process.versions.node.startsWith("20.")) setFlagsFromString("--interrupt-budget=500000");
}
