import { expect, test } from "vitest";
import { Widget } from "../../../test/support/widgets/feature.ts";
import { OWNER, OWNER_KIND } from "../keys.ts";
import { ownerKeyOf } from "./ownership.ts";

test.each([
  ["shop", "shop/w"],
  [undefined, "shop/w"],
  ["intruder", undefined],
])("an object in namespace %s that names shop/w as its owner belongs to %s", (namespace, owner) => {
  const metadata = { name: "c", namespace, labels: { [OWNER_KIND]: "Widget" }, annotations: { [OWNER]: "shop/w" } };
  expect(ownerKeyOf(Widget, { metadata })).toBe(owner);
});
