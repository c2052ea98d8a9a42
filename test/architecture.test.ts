import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, normalize } from "node:path";
import { expect, test } from "vitest";
import { WIRINGS } from "../src/cli/features.ts";
import { readFlags } from "../src/cli/flags.ts";

/** What each layer may import, besides itself. */
const BELOW = {
  cli: ["console", "features", "inspect", "kube", "pki", "runtime", "sandbox", "workloads"],
  sandbox: ["kube", "pki", "runtime", "workloads"],
  console: ["inspect", "kube", "runtime"],
  inspect: ["kube", "runtime"],
  features: ["kube", "pki", "runtime", "workloads"],
  workloads: ["kube", "runtime"],
  runtime: ["kube", "pki"],
  pki: ["kube"],
  kube: [],
};

const sources = readdirSync("src", { recursive: true }).filter(
  (path) => path.endsWith(".ts") && !path.endsWith(".test.ts"),
);
const imports = sources.flatMap((from) =>
  [...readFileSync(join("src", from), "utf8").matchAll(/(?:from |import\()"(\.[^"]+\.ts)"/g)].map(([, path]) => ({
    from: from.split("/"),
    to: normalize(join(dirname(from), path)).split("/"),
  })),
);
const shown = (edges) => edges.map(({ from, to }) => `${from.join("/")} imports ${to.join("/")}`);

test("imports point down", () => {
  expect(imports.length).toBeGreaterThan(sources.length);
  expect(shown(imports.filter(({ from, to }) => from[0] !== to[0] && !BELOW[from[0]].includes(to[0])))).toEqual([]);
});

test("a feature imports nothing of another but its api", () => {
  const across = imports.filter(({ from, to }) => from[0] === "features" && to[0] === "features" && from[1] !== to[1]);
  expect(shown(across.filter(({ to }) => to[2] !== "api"))).toEqual([]);
});

test.each(WIRINGS)("--controllers knows every kind that $name reconciles", async (wiring) => {
  const policy = { namespace: "n", strict: false, trusts: () => true, mirrored: String };
  const { controllers } = await wiring.load(readFlags(wiring.flags, new Map(), {}), policy, {});
  expect(wiring.kinds).toEqual(expect.arrayContaining(controllers.map(({ resource }) => resource.kind)));
});
