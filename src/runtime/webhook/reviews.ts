// The answers to the API server's admission and conversion reviews.
import { messageOf } from "../../kube/errors.ts";
import type { JsonObject } from "../../kube/json.ts";
import { type AnyObject, isKind } from "../../kube/objects.ts";
import { convert } from "../api/convert.ts";
import type { Resource } from "../api/resource.ts";
import type { Effects } from "../controller.ts";
import type { AdmissionRequest, Verdict, Webhook } from "../feature.ts";
import type { View } from "../view.ts";
import { jsonPatch } from "./json-patch.ts";

export const CONVERSION_PATH = "/convert";

export async function answerAdmission(
  webhook: Webhook,
  request: AdmissionRequest,
  effects: Effects<View>,
): Promise<JsonObject> {
  const original = structuredClone(request.object);
  const { denial, object, warnings } = await webhook.review(request, effects).catch((error: unknown): Verdict => {
    const message = `Signalbox could not review this request: ${messageOf(error)}`;
    effects.log.warn({ webhook: webhook.name, error: messageOf(error) }, "a review failed");
    return webhook.fails === "open" ? { warnings: [message] } : { denial: message };
  });
  if (denial !== undefined) return { allowed: false, status: { code: 403, message: denial }, warnings };
  const patch = object ? jsonPatch(original, object) : [];
  if (patch.length === 0) return { allowed: true, warnings };
  return {
    allowed: true,
    warnings,
    patchType: "JSONPatch",
    patch: Buffer.from(JSON.stringify(patch)).toString("base64"),
  };
}

export interface ConversionRequest {
  readonly desiredAPIVersion: string;
  readonly objects: readonly AnyObject[];
}

export function answerConversion(
  resources: readonly Resource[],
  { objects, desiredAPIVersion }: ConversionRequest,
): JsonObject {
  const convertedObjects = objects.map((object) => {
    const resource = resources.find((candidate): boolean => isKind(candidate, object));
    if (!resource) throw new Error(`this replica does not serve ${object.kind}`);
    return convert(resource, object, desiredAPIVersion);
  });
  return { result: { status: "Success" }, convertedObjects };
}
