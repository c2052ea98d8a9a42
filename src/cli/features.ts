import type { Wiring } from "./wiring.ts";

export const WIRINGS: readonly Wiring[] = [];
