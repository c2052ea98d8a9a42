// The controller of NestedControllerManager.
import { StatefulSet } from "../../../kube/kinds.ts";
import { type Controller, defineController, type Readiness } from "../../../runtime/controller.ts";
import { NestedControllerManager } from "../api/components.ts";
import { secretName, workloadName } from "../api/names.ts";
import { KUBECONFIG_KEY } from "../pki.ts";
import { isServing, type Plane, planeOfComponent } from "../plane.ts";
import type { Settings } from "../settings.ts";
import { COMPONENT_OWNS, COMPONENT_READS, componentFailure, deploy, reportOn } from "./component.ts";
import { checkPatchKinds } from "./patches.ts";
import { mounted, PKI_DIRECTORY as PKI, probes, type Workload } from "./workload.ts";

const HEALTH_PORT = 10_257;

const NO_API_SERVER: Readiness = {
  state: "waiting",
  reason: "WaitingForAPIServer",
  message: "The controller manager starts once the API server is ready.",
};

function workloadOf(plane: Plane, replicas: number): Workload {
  return {
    program: "kube-controller-manager",
    commandLine: {
      fixed: {
        kubeconfig: `${PKI}/${KUBECONFIG_KEY}`,
        "secure-port": HEALTH_PORT,
        "service-account-private-key-file": `${PKI}/sa/tls.key`,
        // Its own identity has few rights; each of its controllers acts as a ServiceAccount.
        "use-service-account-credentials": true,
      },
      defaults: {
        "cluster-name": plane.clusterName,
        "cluster-signing-cert-file": `${PKI}/ca/tls.crt`,
        "cluster-signing-key-file": `${PKI}/ca/tls.key`,
        controllers: "*,-nodelifecycle,bootstrapsigner,tokencleaner",
        "flex-volume-plugin-dir": "/tmp/flex",
        "leader-elect": true,
        // It exits when it cannot renew its lease. This outlasts the restart of a lone API server.
        "leader-elect-lease-duration": "40s",
        "leader-elect-renew-deadline": "30s",
        profiling: false,
        "root-ca-file": `${PKI}/ca/tls.crt`,
      },
    },
    replicas,
    requests: { cpu: "100m", memory: "128Mi" },
    secrets: [
      { secret: { name: secretName(plane, "controllerManager") } },
      mounted(secretName(plane, "clusterAuthority"), "ca"),
      mounted(secretName(plane, "serviceAccountKey"), "sa", ["tls.key"]),
    ],
    volumes: [{ name: "tmp", emptyDir: {} }],
    container: {
      ports: [{ name: "health", containerPort: HEALTH_PORT }],
      volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
      ...probes("health", "HTTPS", "/healthz", "/healthz"),
    },
  };
}

export function controllerManagerController(settings: Settings): Controller {
  return defineController({
    resource: NestedControllerManager,
    reads: COMPONENT_READS,
    owns: COMPONENT_OWNS,
    onFailure: componentFailure,
    plan(component, view) {
      const role = "controllerManager";
      checkPatchKinds(component.spec.patches, ["StatefulSet"]);
      const plane = planeOfComponent(role, component, view, settings);
      const started = view.child(StatefulSet, workloadName(plane, role))?.spec?.replicas;
      const blocked = view.live && !started && !isServing(plane.components.apiserver) ? NO_API_SERVER : undefined;
      const workload = (): Workload => workloadOf(plane, component.spec.replicas || 1);
      const { children, keep, held } = deploy({ plane, role, component, settings, blocked, workload }, view);
      return { children, keep, report: (view) => reportOn(plane, role, { pending: held, needed: 1 }, view) };
    },
  });
}
