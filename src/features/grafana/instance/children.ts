// Everything that a managed instance consists of.
import { ConfigMap, Deployment, PersistentVolumeClaim, Route, Secret, ServiceAccount } from "../../../kube/kinds.ts";
import { manifest } from "../../../kube/objects.ts";
import { secretData, secretText } from "../../../kube/secrets.ts";
import type { Child } from "../../../runtime/controller.ts";
import { type Problem, Refusal } from "../../../runtime/problems.ts";
import type { OwnerView } from "../../../runtime/view.ts";
import { nodeAccess } from "../../../workloads/node-access.ts";
import { ADMIN_PASSWORD, ADMIN_USER, childNames, type Grafana } from "../api/grafana.ts";
import type { GrafanaSettings } from "../settings.ts";
import { deployment, releaseOf } from "./deployment.ts";
import { formatIni } from "./ini.ts";
import { network } from "./network.ts";
import { childMetadata, overridden } from "./overrides.ts";
import { pin } from "./pin.ts";
import { installList, wantedPlugins } from "./plugins.ts";

export interface Managed {
  readonly children: readonly Child[];
  readonly adminUrl: string | undefined;
  readonly warnings: readonly Problem[];
}

function adminSecret(grafana: Grafana, view: OwnerView): Child {
  const name = childNames(grafana.metadata.name).adminSecret;
  const { admin_user: configuredUser, admin_password: password } = grafana.spec.config?.security ?? {};
  const user = configuredUser || secretText(view.child(Secret, name), ADMIN_USER) || "admin";
  const data = secretData({ [ADMIN_USER]: user, ...(password && { [ADMIN_PASSWORD]: password }) });
  return {
    object: manifest(Secret, { metadata: childMetadata(grafana, name), data }),
    material: password ? undefined : { type: "password", key: ADMIN_PASSWORD, bytes: 10 },
    // A database outlives the setting that made its password.
    lifetime: "unpruned",
    ifUnowned: "adopt",
  };
}

function claim(grafana: Grafana): Child {
  const name = childNames(grafana.metadata.name).claim;
  const metadata = childMetadata(grafana, name, grafana.spec.persistentVolumeClaim);
  const spec = overridden(grafana, "persistentVolumeClaim", "PersistentVolumeClaimSpec", {});
  return { object: manifest(PersistentVolumeClaim, { metadata, spec }), lifetime: "unpruned" };
}

function serviceAccount(grafana: Grafana): Child {
  const override = grafana.spec.serviceAccount;
  const metadata = childMetadata(grafana, childNames(grafana.metadata.name).serviceAccount, override);
  return manifest(ServiceAccount, { ...override, metadata });
}

function plugins(
  grafana: Grafana,
  view: OwnerView,
  settings: GrafanaSettings,
): { object: ConfigMap; installed: string; warnings: Problem[] } {
  const name = childNames(grafana.metadata.name).plugins;
  const live = view.child(ConfigMap, name);
  const wanted = wantedPlugins(view, grafana, settings.policy);
  const asked = installList(wanted);
  const { holds, notes } = pin(live, asked);
  const found = live?.binaryData ?? {};
  const entries = holds && installList(found) !== asked ? found : wanted;
  const installed = installList(entries);
  const warning = {
    field: "GF_INSTALL_PLUGINS",
    problem: `stays "${installed}" to spare a restart, though content asks for "${asked}"`,
    remedy: `It follows the next change of plugins, or delete ConfigMap ${name} to restart now.`,
  };
  const metadata = childMetadata(grafana, name, undefined, notes);
  const object = manifest(ConfigMap, { metadata, ...(Object.keys(entries).length > 0 && { binaryData: entries }) });
  return { object, installed, warnings: installed === asked ? [] : [warning] };
}

function refuseNodeAccess({ spec }: Grafana): void {
  const at = "spec.deployment.spec.template.spec";
  const pod = spec.deployment?.spec?.template?.spec ?? {};
  const containers = (["initContainers", "containers"] as const).flatMap((field) =>
    (pod[field] ?? []).map((container, i) => [container, `${at}.${field}[${i}]`] as const),
  );
  const problems = nodeAccess(pod, at, containers);
  if (problems.length > 0) throw new Refusal(problems, "Forbidden");
}

export function managed(grafana: Grafana, view: OwnerView, settings: GrafanaSettings): Managed {
  const { spec, metadata } = grafana;
  if (!settings.policy.trusts(metadata.namespace ?? "")) refuseNodeAccess(grafana);
  const names = childNames(metadata.name);
  const running = view.child(Deployment, names.deployment);
  const { image, version } = releaseOf(grafana, running, settings);
  const ini = formatIni(spec.config ?? {}, version);
  // Without a cluster every optional API is taken to be there, yet most clusters are not OpenShift.
  const openShift = view.live && view.serves(Route);
  const pluginList = plugins(grafana, view, settings);
  const { children, adminUrl, warnings } = network(grafana, view, settings.clusterDomain);
  return {
    children: [
      ...(spec.disableDefaultAdminSecret ? [] : [adminSecret(grafana, view)]),
      manifest(ConfigMap, { metadata: childMetadata(grafana, names.ini), data: { "grafana.ini": ini } }),
      pluginList.object,
      ...(spec.persistentVolumeClaim ? [claim(grafana)] : []),
      serviceAccount(grafana),
      ...children,
      deployment(view, grafana, running, { image, ini, plugins: pluginList.installed, openShift }),
    ],
    adminUrl,
    warnings: [...warnings, ...pluginList.warnings],
  };
}
