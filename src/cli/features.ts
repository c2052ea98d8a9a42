import { allocatorWiring } from "./features/allocator.ts";
import { collectorWiring } from "./features/collector.ts";
import type { Wiring } from "./wiring.ts";

export const WIRINGS: readonly Wiring[] = [collectorWiring, allocatorWiring];
