import type { Kind } from "../../../kube/objects.ts";
import type { Custom } from "../../../runtime/api/resource.ts";

export const GROUP = "logs.vdp.vmware.com";

export interface FluentdConfigStatus {
  error?: { message: string; line?: number; column?: number };
}

export type FluentdConfigObject = Custom<{ fluentconf?: string }, FluentdConfigStatus>;

/** The kind without its schema, which the reloader has no use for. */
export const FLUENTD_CONFIG: Kind<FluentdConfigObject> = {
  apiVersion: `${GROUP}/v1beta1`,
  kind: "FluentdConfig",
  plural: "fluentdconfigs",
  namespaced: true,
};

/** The key of a ConfigMap that holds a config. */
export const CONFIG_KEY = "fluent.conf";

export const DEFAULT_ADMIN_NAMESPACE = "kube-system";

/** On a Namespace, either names its ConfigMap. The first wins. */
export const CONFIGMAP_ANNOTATIONS = [`${GROUP}/fluentd-configmap`, "logging.csp.vmware.com/fluentd-configmap"];

export const STATUS_ANNOTATION = "logging.csp.vmware.com/fluentd-status";

export const DATASOURCES = ["default", "multimap", "crd", "fs"] as const;
export type Datasource = (typeof DATASOURCES)[number];
