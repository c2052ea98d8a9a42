import { Command } from "commander";
import { expect, test } from "vitest";
import { formatSelector } from "../kube/selectors.ts";
import { chooseControllers, inRegistry } from "./feature-flags.ts";
import { addFlags, UsageError } from "./flags.ts";
import { RUN_FLAGS } from "./run-flags.ts";

function parse(args, environment = {}) {
  const command = new Command().exitOverride();
  const read = addFlags(command, RUN_FLAGS);
  command.parse(args, { from: "user" });
  return read(environment);
}

test("flags take the replaced operators' spellings, and beat the environment", () => {
  const values = parse(
    ["--enable-leader-election", "--watch-namespace=a, b", "--install-crds", "--zap-encoder=json", "--zap-log-level=2"],
    {
      WATCH_NAMESPACE: "c",
      WATCH_NAMESPACE_SELECTOR: "team: x",
      SIGNALBOX_MAX_CONCURRENT_RECONCILES: "3",
    },
  );
  expect(values).toMatchObject({
    leaderElect: true,
    watchNamespaces: ["a", "b"],
    installCrds: "true",
    logLevel: "debug",
    maxConcurrentReconciles: 3,
  });
  expect(formatSelector(values.watchNamespaceSelector)).toBe("team=x");
});

test("a bad value names the flag or variable that it came from", () => {
  expect(() => parse(["--leader-elect=maybe"])).toThrow(new UsageError("--leader-elect: expected true or false"));
  expect(() => parse([], { WATCH_LABEL_SELECTORS: "a in b" })).toThrow(
    /^WATCH_LABEL_SELECTORS: expected "\(" at character 6/,
  );
});

const WIRINGS = [
  { name: "one", kinds: ["Alpha", "Beta"] },
  { name: "two", kinds: ["Gamma"] },
];

test.each([
  ["", "one:Alpha,Beta two:Gamma"],
  ["two", "two:Gamma"],
  ["*,-two", "one:Alpha,Beta"],
  ["-Alpha,*", "one:Beta two:Gamma"],
  ["Beta", "one:Beta"],
])("--controllers=%s", (terms, expected) => {
  const chosen = chooseControllers(terms.split(",").filter(Boolean), WIRINGS);
  expect([...chosen].map(([{ name }, kinds]) => `${name}:${[...kinds]}`).join(" ")).toBe(expected);
});

test("a mistyped controller gets a suggestion", () => {
  expect(() => chooseControllers(["Gama"], WIRINGS)).toThrow("Did you mean Gamma?");
});

test.each([
  ["ghcr.io/a/b:1", "mirror.example/a/b:1"],
  ["localhost:5000/b", "mirror.example/b"],
  ["otel/b:1", "mirror.example/otel/b:1"],
])("%s moves to a mirror", (image, moved) => expect(inRegistry(image, "mirror.example/")).toBe(moved));
