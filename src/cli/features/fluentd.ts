import { defineWiring } from "../wiring.ts";

export const fluentdWiring = defineWiring({
  name: "fluentd",
  kinds: ["FluentdConfig"],
  flags: {},
  async load() {
    const { fluentdFeature } = await import("../../features/fluentd/index.ts");
    return fluentdFeature();
  },
});
