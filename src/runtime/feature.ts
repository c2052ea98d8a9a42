import type { Registry } from "prom-client";
import type { LabelSelector, PolicyRule, RuleWithOperations } from "../kube/generated/types.ts";
import type { Pod } from "../kube/kinds.ts";
import type { Kind, KubeObject } from "../kube/objects.ts";
import type { Resource } from "./api/resource.ts";
import type { Controller, Effects } from "./controller.ts";
import type { View } from "./view.ts";

/** The settings that every feature shares. */
export interface Policy {
  /** Where the operator keeps its own objects. */
  readonly namespace: string;
  /** False under `--tenant-policy=strict` for every namespace that is not in `--trusted-namespaces`. */
  trusts(namespace: string): boolean;
  readonly strict: boolean;
  /** The image that holds this program, if the administrator has named one. */
  readonly signalboxImage: string | undefined;
  /** Moves a default image to `--image-registry`, if that is set. */
  mirrored(image: string): string;
}

export interface AdmissionRequest {
  readonly operation: "CREATE" | "UPDATE" | "DELETE" | "CONNECT";
  readonly namespace?: string;
  readonly userInfo: { username?: string; uid?: string; groups?: string[]; extra?: Record<string, string[]> };
  readonly object: KubeObject;
  readonly oldObject?: KubeObject | null;
  readonly dryRun?: boolean;
}

export interface Verdict {
  /** Why the request is refused. Absent, it is allowed. */
  readonly denial?: string;
  /** For a mutating webhook: the object as it should be stored. */
  readonly object?: KubeObject;
  readonly warnings?: readonly string[];
}

export interface Webhook {
  /** A DNS label, unique among all features. */
  readonly name: string;
  readonly path: string;
  readonly type: "mutating" | "validating";
  readonly rules: readonly RuleWithOperations[];
  /** `open` admits the request unchanged on any failure, gives up quickly, and skips `kube-system` and our own namespace. */
  readonly fails: "open" | "closed";
  readonly objectSelector?: LabelSelector;
  readonly reads?: readonly Kind[];
  readonly rights?: readonly PolicyRule[];
  /** What does not work while the API server cannot reach the webhook, for the log. */
  readonly neededFor: string;
  /** The operator refuses to start if the API server cannot be told how to reach it. */
  readonly required?: boolean;
  review(request: AdmissionRequest, effects: Effects<View>): Promise<Verdict>;
}

/** Background work, such as posting to a board. It runs while this replica reconciles, and again if it throws. */
export interface Task {
  readonly name: string;
  readonly reads?: readonly Kind[];
  readonly rights?: readonly PolicyRule[];
  /** Must return soon after `effects.signal` aborts. */
  run(effects: Effects<View>): Promise<void>;
}

/** One fact about where a Pod's telemetry goes, or why it goes nowhere. */
export interface Finding {
  readonly signal: "traces" | "metrics" | "logs" | "all";
  readonly flows: boolean;
  /** The resource that decides it, as `TelemetryRoute shop/checkout`. */
  readonly through?: string;
  readonly text: string;
}

/** Where the console finds the metrics of a feature's collectors or allocators, and what they mean. */
export interface Meter {
  /** Picks the Pods. */
  readonly labelSelector: string;
  /** The name that a Pod shares with its replicas. */
  nameOf(pod: Pod): string;
  portOf(pod: Pod): number;
  /** Whose data an exporter sends, and where to. Undefined leaves the exporter out. */
  endsOf?(exporter: string, pod: Pod): { readonly source: string; readonly backend: string } | undefined;
}

/** Everything that the runtime needs to know about a feature. */
export interface Feature {
  /** The kinds whose CRDs it installs. */
  readonly resources: readonly Resource[];
  readonly controllers: readonly Controller[];
  readonly webhooks?: readonly Webhook[];
  readonly tasks?: readonly Task[];
  readonly meter?: Meter;
  registerMetrics?(registry: Registry): void;
  /** It may read the feature's resources, and any kind that one of its controllers does. */
  explainPod?(pod: Pod, view: View): readonly Finding[];
}
