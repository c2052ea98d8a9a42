import { expect, test } from "vitest";
import { mayImport } from "./tenancy.ts";

test.for([
  [undefined, undefined, true, false],
  [["ops"], undefined, true, false],
  [undefined, ["shop"], true, false],
  [["ops"], ["*"], true, true],
  [["bank"], ["shop"], false, false],
  [["*"], [], false, false],
])(
  "content for %j and an instance open to %j: compatible %s, strict %s",
  ([instanceNamespaces, contentNamespaces, ...allowed]) => {
    const content = { namespace: "shop", allowCrossNamespaceImport: true, instanceNamespaces };
    const instance = { namespace: "ops", contentNamespaces };
    expect([false, true].map((strict) => mayImport(content, instance, { strict }))).toEqual(allowed);
    expect(mayImport({ ...content, allowCrossNamespaceImport: false }, instance, { strict: false })).toBe(false);
    expect(mayImport({ ...content, namespace: "ops" }, instance, { strict: true })).toBe(true);
  },
);
