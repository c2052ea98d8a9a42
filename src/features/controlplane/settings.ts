import type { Policy } from "../../runtime/feature.ts";
import type { Role } from "./api/names.ts";

/** What the administrator chose for every tenant. */
export interface Settings {
  readonly policy: Policy;
  /** `{version}` in each stands for the version, without its `v`. */
  readonly images: Readonly<Record<Role, string>>;
  readonly defaultVersions: { readonly kubernetes: string; readonly etcd: string };
}
