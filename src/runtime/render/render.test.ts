import { expect, test } from "vitest";
import { rendered } from "../../../test/support/render.ts";
import { widgets } from "../../../test/support/widgets/feature.ts";
import { ConfigMap, Secret } from "../../kube/kinds.ts";

const widget = (name, spec, version = "v1") =>
  `apiVersion: test.signalbox.dev/${version}\nkind: Widget\nmetadata:\n  name: ${name}\nspec:\n${spec}\n`;
const render = (...documents) => rendered(documents.join("---\n"), [widgets]);

test("an invalid resource is reported with file, line and field, and the rest is still rendered", async () => {
  const { errors, all } = await render(widget("a", "  text: fine"), widget("b", "  workload: true\n  text: bad"));
  expect(errors).toEqual(["input.yaml:14: error: Widget default/b: spec.text is bad. Make it good."]);
  expect(all(ConfigMap).map(({ metadata }) => metadata.name)).toEqual(["a"]);
});

test.each([
  ["  txet: a", 'input.yaml:6: error: Widget default/a: spec.txet is not a known field. Did you mean "text"?'],
  ["  text: on", "input.yaml:6: error: Widget default/a: spec.text must be text, not true or false. Put it in quotes."],
  [
    "  peers:\n    matchLabel: {}",
    'input.yaml:7: error: Widget default/a: spec.peers.matchLabel is not a known field. Did you mean "matchLabels"?',
  ],
  ["  text: [", "input.yaml:7: error: This cannot be read as YAML"],
])("%j is refused", async (spec, error) =>
  expect((await render(widget("a", spec))).errors).toEqual([expect.stringContaining(error)]),
);

test("a mistyped kind or version is an error, and a document that is no object is too", async () => {
  const { errors } = await render(widget("a", "").replace("Widget", "Wigdet"), widget("b", "", "v9"), "just text\n");
  expect(errors).toEqual(
    [/Did you mean "Widget"/, /apiVersion is not a version/, /not a Kubernetes object/].map((pattern) =>
      expect.stringMatching(pattern),
    ),
  );
});

test("Lists, JSON, empty documents, null fields and other versions are read", async () => {
  const items = [
    {
      apiVersion: "test.signalbox.dev/v1",
      kind: "Widget",
      metadata: { name: "j", namespace: "n" },
      spec: { text: null },
    },
  ];
  const { errors, one } = await render(
    "",
    `${JSON.stringify({ apiVersion: "v1", kind: "List", items })}\n`,
    widget("old", "  words: w", "v1alpha1"),
  );
  expect(errors).toEqual([]);
  expect([one(ConfigMap, "j").metadata.namespace, one(ConfigMap, "old").data.text]).toEqual(["n", "w"]);
});

test("other objects are context, and waiting for a missing one is only a warning", async () => {
  const reader = widget("a", "  secretName: s");
  expect(await render(reader)).toMatchObject({
    errors: [],
    warnings: [expect.stringContaining("There is no Secret s.")],
    objects: [],
  });
  const withSecret = await render(
    reader,
    "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {value: v}\n",
  );
  expect([withSecret.warnings, withSecret.all(ConfigMap).length, withSecret.all(Secret)]).toEqual([[], 1, []]);
});

test("a field with no effect is a warning, and generated secrets are not invented", async () => {
  const { warnings, one } = await render(widget("a", "  colour: red\n  leafSeconds: 60"));
  expect(warnings).toEqual(["input.yaml:6: warning: Widget default/a: spec.colour has no effect. Widgets are grey."]);
  expect(one(Secret, "a-password").data).toBeUndefined();
});

test("a file with no objects is a warning", async () => {
  expect((await render("# Nothing was exported.\n")).warnings).toEqual(["input.yaml: warning: This holds no objects."]);
});
