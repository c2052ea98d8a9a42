import { expect, test } from "vitest";
import { digest } from "../../../kube/json.ts";
import { fatalExporter, refusedMembers } from "./blame.ts";
import { BLANK_LEDGER } from "./ledger.ts";

const failing = (id) => `Error: cannot start pipelines: failed to start "${id}" exporter: failed to load TLS config`;
const diedSaying = (message) => ({ status: { containerStatuses: [{ lastState: { terminated: { message } } }] } });

test("only the collector's own last words name an exporter", () => {
  expect(fatalExporter(diedSaying(`2030-01-01 info Shutdown complete.\n${failing("otlp_grpc/a")}\n`))).toBe(
    "otlp_grpc/a",
  );
  expect(fatalExporter(diedSaying(`2030-01-01 warn a backend says ${failing("otlp_grpc/a")}\n`))).toBeUndefined();
  expect(fatalExporter({})).toBeUndefined();
});

const destination = (key, config = {}) => ({ key, branches: [{ exporters: [{ id: `otlp_grpc/${key}`, config }] }] });
const [old, fresh, other] = ["old", "fresh", "other"].map((key) => destination(key));
const versions = (...some) => Object.fromEntries(some.map((one) => [one.key, digest(one)]));
const rolling = { ...BLANK_LEDGER, members: versions(old, fresh, other), previous: { members: versions(old) } };
const later = { ...BLANK_LEDGER, members: versions(old, other), refused: versions(fresh) };
const mended = destination("fresh", { mended: true });

test.each([
  ["the changed route with the exporter is refused", rolling, "otlp_grpc/fresh", fresh, versions(fresh)],
  ["a route that has run before is not", rolling, "otlp_grpc/old", fresh, {}],
  ["nor is one that was edited meanwhile", rolling, "otlp_grpc/fresh", mended, {}],
  ["a refusal outlasts its rollout", later, undefined, fresh, versions(fresh)],
  ["an edit ends it", later, undefined, mended, {}],
])("%s", (_, ledger, exporter, current, refused) => {
  expect(refusedMembers(ledger, exporter, [old, current, other])).toEqual(refused);
});
