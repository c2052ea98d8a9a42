// A namespace with external instances that are stand-ins.
import { Grafana } from "../../../src/features/grafana/api/grafana.ts";
import type { Client } from "../../../src/kube/client.ts";
import type { JsonObject } from "../../../src/kube/json.ts";
import { Secret } from "../../../src/kube/kinds.ts";
import type { Kind, KubeObject, ObjectKey } from "../../../src/kube/objects.ts";
import { secretData } from "../../../src/kube/secrets.ts";
import type { Condition, Custom, Resource } from "../../../src/runtime/api/resource.ts";
import { applyAsUser, untilCondition, untilGone } from "../objects.ts";
import { ADMIN, type StandInGrafana, type StandInServer } from "./server.ts";

export class Tenant {
  readonly namespace: string;
  readonly #client: Client;
  readonly #server: StandInServer;

  constructor(client: Client, server: StandInServer, namespace: string) {
    this.#client = client;
    this.#server = server;
    this.namespace = namespace;
  }

  at(name: string): ObjectKey {
    return { namespace: this.namespace, name };
  }

  secret(name: string, values: Record<string, string>): Promise<KubeObject> {
    return applyAsUser(this.#client, Secret, { metadata: this.at(name), data: secretData(values) });
  }

  /** Its label `instance` is its name. */
  async instance(name: string, spec: JsonObject = {}, label = name): Promise<StandInGrafana> {
    const grafana = this.#server.grafana(`${this.namespace}-${name}`);
    const login = `${name}-login`;
    await this.secret(login, ADMIN);
    const external = {
      url: grafana.url,
      adminUser: { name: login, key: "user" },
      adminPassword: { name: login, key: "password" },
    };
    const metadata = { ...this.at(name), labels: { instance: label } };
    await applyAsUser(this.#client, Grafana, { metadata, spec: { external, ...spec } });
    return grafana;
  }

  /** Content for the instances with this label. */
  put(resource: Resource, name: string, instance: string, spec: JsonObject): Promise<Custom> {
    const placement =
      "instanceName" in spec ? { instanceName: instance } : { instanceSelector: { matchLabels: { instance } } };
    return applyAsUser(this.#client, resource, { metadata: this.at(name), spec: { ...spec, ...placement } });
  }

  until(resource: Resource, name: string, wanted?: Partial<Condition>): Promise<Custom> {
    return untilCondition(this.#client, resource, this.at(name), wanted);
  }

  async converge(resource: Resource, name: string, instance: string, spec: JsonObject): Promise<Custom> {
    await this.put(resource, name, instance, spec);
    return this.until(resource, name);
  }

  async remove(kind: Kind, name: string): Promise<void> {
    await this.#client.delete(kind, this.at(name));
    await untilGone(this.#client, kind, this.at(name));
  }
}

export const dashboardSpec = (uid: string, title = uid, more: JsonObject = {}): JsonObject => ({
  json: JSON.stringify({ uid, title }),
  ...more,
});
