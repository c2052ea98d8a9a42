import { PerformanceObserver } from "node:perf_hooks";
import { getHeapSpaceStatistics, setFlagsFromString } from "node:v8";

/**
 * V8 sizes its heap for a machine with memory to spare: the young generation grows to 48 MB, and the old one to four
 * times what is live. This holds both near what a long-running controller needs, for a little more CPU. The flags that
 * set sizes work only on the command line, so growth is switched off instead once the size is reached.
 */
export function keepHeapSmall(youngMegabytes = 8, oldGrowthPercent = 40): void {
  setFlagsFromString(`--heap-growing-percent=${oldGrowthPercent}`);
  // Sharing out so small a collection among threads costs more than it saves.
  setFlagsFromString("--no-parallel-scavenge");
  let growing = true;
  const adjust = (): void => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === "new_space")?.space_size ?? 0;
    if (growing === young < youngMegabytes * 2 ** 20 * 0.75) return;
    growing = !growing;
    setFlagsFromString(`--semi-space-growth-factor=${growing ? 2 : 1}`);
  };
  adjust();
  new PerformanceObserver(adjust).observe({ entryTypes: ["gc"] });
}
