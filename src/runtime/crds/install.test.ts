import { expect, test } from "vitest";
import { Widget } from "../../../test/support/widgets/feature.ts";
import { crdOf } from "./definition.ts";
import { checkConversion } from "./install.ts";

test("conversion is not switched off while resources may be stored in another version", () => {
  const converting = crdOf(Widget, { url: "https://example.invalid" });
  const storing = (...storedVersions) => ({ ...converting, status: { storedVersions } });
  expect(() => checkConversion(storing("v1alpha1", "v1"), crdOf(Widget))).toThrow("stored as v1alpha1");
  checkConversion(storing("v1alpha1", "v1"), converting);
  checkConversion(storing("v1"), crdOf(Widget));
});
