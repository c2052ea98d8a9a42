import type { Container, PodSpec } from "../kube/generated/types.ts";
import type { DeepPartial } from "../runtime/api/fields.ts";
import type { Problem } from "../runtime/problems.ts";

export const ASK_FOR_TRUST = "Remove it, or ask an administrator to add the namespace to --trusted-namespaces.";

type PodFields = DeepPartial<Pick<PodSpec, "hostNetwork" | "hostPID" | "hostIPC" | "volumes">>;
type ContainerFields = DeepPartial<Pick<Container, "securityContext">> & { ports?: readonly { hostPort?: number }[] };
type Use = readonly [used: unknown, field: string];

/** What container runtimes grant unasked, and the baseline Pod Security level allows. */
const ORDINARY_CAPABILITY =
  /^(CAP_)?(AUDIT_WRITE|CHOWN|DAC_OVERRIDE|FOWNER|FSETID|KILL|MKNOD|NET_BIND_SERVICE|SETFCAP|SETGID|SETPCAP|SETUID|SYS_CHROOT)$/i;

/** The fields by which a Pod would reach its node. `at` names the Pod's fields, and each container comes with its name. */
export function nodeAccess(
  pod: PodFields,
  at: string,
  containers: readonly (readonly [container: ContainerFields, at: string])[],
): Problem[] {
  const uses: Use[] = [
    ...(["hostNetwork", "hostPID", "hostIPC"] as const).map((field): Use => [pod[field], `${at}.${field}`]),
    ...(pod.volumes ?? []).map(({ hostPath }, i): Use => [hostPath, `${at}.volumes[${i}].hostPath`]),
    ...containers.flatMap(([{ securityContext, ports = [] }, container]): Use[] => [
      [securityContext?.privileged, `${container}.securityContext.privileged`],
      ...(securityContext?.capabilities?.add ?? []).map(
        (name, i): Use => [
          !ORDINARY_CAPABILITY.test(name ?? ""),
          `${container}.securityContext.capabilities.add[${i}]`,
        ],
      ),
      ...ports.map(({ hostPort }, i): Use => [hostPort, `${container}.ports[${i}].hostPort`]),
    ]),
  ];
  const problem = "reaches the node, which the tenant policy forbids";
  return uses.filter(([used]) => used).map(([, field]) => ({ field, problem, remedy: ASK_FOR_TRUST }));
}
