// What a running sandbox offers to the playground, the tests and the benchmarks.
import type { Client } from "../kube/client.ts";

export interface ClusterOptions {
  readonly environment: NodeJS.ProcessEnv;
  /** `auto` runs a node where the machine allows it; `required` fails where it does not. */
  readonly node: "auto" | "required" | "off";
  /** False leaves out kube-controller-manager, for benchmarks in which nothing but the operator should write. */
  readonly controllerManager?: boolean;
  readonly apiServerFlags?: readonly string[];
  /** Exactly this version, whatever is installed. */
  readonly kubernetesVersion?: string;
  /** Gives up starting, and cleans up. */
  readonly signal?: AbortSignal;
  /** Told what is being fetched or started, and why no node can run. */
  progress?(message: string): void;
}

/** A user with a client certificate and, until something is bound to its name, no rights. */
export interface Identity {
  readonly user: string;
  /** The path of a kubeconfig for a process on the host. */
  readonly kubeconfig: string;
  /** The same for a process started through {@link Cluster.inside}. */
  readonly insideKubeconfig: string;
}

/** One request that the API server's audit log holds. */
export interface AuditedRequest {
  readonly verb: string;
  /** As `deployments` or `grafanas/status`; empty for discovery. */
  readonly resource: string;
  readonly namespace?: string;
  readonly name?: string;
  readonly code: number;
  readonly userAgent: string;
  /** Milliseconds since the epoch. */
  readonly receivedAt: number;
  readonly completedAt: number;
}

export interface Endpoint {
  readonly host: string;
  readonly port: number;
}

/** The images that the sandbox can pack. Each is packed once for a cluster. */
export type SandboxImage =
  /** The real OpenTelemetry Collector. */
  | "collector"
  /** Node.js and busybox, with no entrypoint: give the Pod a command. */
  | "node"
  /** This build of the program, as the entrypoint. */
  | "signalbox";

export interface ImageSpec {
  /** If it has no tag, it gets one that follows the content. */
  readonly name: string;
  /** Host files or folders by their path in the image. Shared libraries that a program needs are added. */
  readonly files: Readonly<Record<string, string>>;
  readonly entrypoint?: readonly string[];
  /** Root, unless said. */
  readonly user?: number;
}

export interface Cluster {
  /** A cluster administrator. */
  readonly client: Client;
  readonly kubeconfig: string;
  readonly hasNode: boolean;
  /** Scratch space that goes with the cluster. */
  readonly directory: string;
  /** Every request of such an identity is audited. */
  createIdentity(user: string): Promise<Identity>;
  /** All of an identity's requests so far, oldest first. A watch counts once, when it starts. */
  requestsOf(user: string): Promise<AuditedRequest[]>;
  /** Makes an image available to the node, and resolves to its name. */
  image(image: SandboxImage | ImageSpec): Promise<string>;
  /** Imports a Docker archive that something else built. */
  importImage(archive: string): Promise<void>;
  /** Lets Pods and the API server reach a port on the host's loopback, at the endpoint returned. */
  exposeHostPort(port: number): Promise<Endpoint>;
  /** Lets the host reach a Pod's, a Service's or the node's address, at the loopback port returned. */
  forward(endpoint: Endpoint): Promise<number>;
  /** The command line that runs `command` in the node's network, where Pods and Services are reachable. */
  inside(command: readonly string[]): string[];
  /** Adds empty local volumes to the default StorageClass. */
  addVolumes(count: number): Promise<void>;
  /** Kills the API server, and resolves once it is ready again at the same address. */
  restartApiServer(): Promise<void>;
  stop(): Promise<void>;
}
