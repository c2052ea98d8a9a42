import { expect, test } from "vitest";
import { collector, configOf } from "../../../test/support/collector/fixtures.ts";
import { featuresFor } from "../../cli/feature-flags.ts";
import { preview } from "../../runtime/render/preview.ts";
import { NO_CLUSTER } from "../../runtime/render/snapshot.ts";

/** Plans one version after another, each over what the last left, and gives the versions whose ConfigMaps remain. */
async function remaining(versions, { podsStayAt } = {}) {
  const [{ controllers }] = await featuresFor({ controllers: "collector" });
  let configMaps = [];
  const pods = [];
  for (const version of versions) {
    const objects = [
      collector({ configVersions: 1, config: configOf(undefined, { debug: { version } }) }),
      ...configMaps,
      ...pods,
    ];
    const [{ children, keep }] = await preview({
      controllers,
      objects,
      backing: NO_CLUSTER,
      now: 0,
      skips: () => false,
    });
    const made = (kind) => children.find(({ object }) => object.kind === kind).object;
    configMaps = [made("ConfigMap"), ...keep];
    const { metadata } = made("Deployment").spec.template;
    if (version === podsStayAt)
      pods.push({ apiVersion: "v1", kind: "Pod", metadata: { ...metadata, name: "p", namespace: "default" } });
  }
  return configMaps.map(({ data }) => Number(/version: (\d)/.exec(data["collector.yaml"])[1]));
}

test("the newest versions stay, though all were made in the same instant", async () => {
  expect(await remaining([1, 2, 3, 4, 5, 6])).toEqual([6, 5]);
});

test("going back to a version makes it the newest", async () => {
  expect(await remaining([1, 2, 1, 3])).toEqual([3, 1]);
});

test("a version that a Pod still mounts outlives any number of stuck rollouts", async () => {
  expect(await remaining([1, 2, 3, 4, 5], { podsStayAt: 1 })).toEqual([5, 4, 1]);
});
