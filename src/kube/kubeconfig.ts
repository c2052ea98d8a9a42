import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import type { Connection, Credentials } from "./connection.ts";
import { messageOf } from "./errors.ts";
import { parseYaml } from "./yaml.ts";

type Section = Record<string, string | undefined>;

interface KubeconfigFile {
  "current-context"?: string;
  contexts?: { name: string; context?: Section }[];
  clusters?: { name: string; cluster?: Section }[];
  users?: { name: string; user?: Section }[];
}

const PLAIN_CLUSTER = /^(server|certificate-authority(-data)?|tls-server-name|extensions)$/;
const PLAIN_USER = /^(token|tokenFile|client-(certificate|key)(-data)?)$/;

/**
 * Connects as the current context of one or more kubeconfig files. A single file with a token or a certificate is read
 * here; anything else (merged files, exec plugins, OIDC, proxies) goes to the official client, which costs 16 MB.
 */
export async function fromKubeconfig(paths = join(homedir(), ".kube", "config")): Promise<Connection> {
  const files = paths.split(delimiter).filter((path) => existsSync(path));
  const [first] = files;
  if (!first) throw new Error(`There is no kubeconfig at ${paths}. Pass --kubeconfig, or set KUBECONFIG.`);
  try {
    const plain = files.length === 1 ? await plainConnection(first) : undefined;
    return plain ?? (await (await import("./kubeconfig-plugins.ts")).fullConnection(files));
  } catch (cause) {
    throw new Error(`The kubeconfig ${paths} cannot be used: ${messageOf(cause)}`, { cause });
  }
}

async function plainConnection(path: string): Promise<Connection | undefined> {
  const file = (parseYaml(await readFile(path, "utf8")) ?? {}) as KubeconfigFile;
  const context = file.contexts?.find(({ name }) => name === file["current-context"])?.context;
  const cluster = file.clusters?.find(({ name }) => name === context?.cluster)?.cluster;
  const user = file.users?.find(({ name }) => name === context?.user)?.user ?? {};
  const only = (section: Section, keys: RegExp): boolean => Object.keys(section).every((key) => keys.test(key));
  if (!cluster?.server || !only(cluster, PLAIN_CLUSTER) || !only(user, PLAIN_USER)) return undefined;

  const material = async (section: Section, key: string): Promise<Buffer | undefined> => {
    const [data, location] = [section[`${key}-data`], section[key]];
    if (data) return Buffer.from(data, "base64");
    return location ? readFile(resolve(dirname(path), location)) : undefined;
  };
  const credentials = async (): Promise<Credentials> => {
    const token = (await material(user, "tokenFile"))?.toString().trim() ?? user.token;
    return {
      headers: token ? { authorization: `Bearer ${token}` } : {},
      tls: {
        ca: await material(cluster, "certificate-authority"),
        cert: await material(user, "client-certificate"),
        key: await material(user, "client-key"),
        servername: cluster["tls-server-name"],
      },
    };
  };
  return { server: cluster.server, contextNamespace: context?.namespace, credentials };
}
