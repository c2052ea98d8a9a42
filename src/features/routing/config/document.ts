// A collector's config, and its text.
import { type JsonObject, sortedEntries } from "../../../kube/json.ts";
import type { Signal } from "../api/names.ts";
import type { Component } from "../destination.ts";

/** Text of ours in which the collector should expand `${env:...}`. In every other string it expands nothing. */
export class Expanded {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export function onPodAddress(port: number): Expanded {
  return new Expanded(`[\${env:POD_IP}]:${port}`);
}

/** Characters that JSON allows as they are, and that the collector's YAML reader refuses or changes. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

function serialize(value: unknown): string {
  const json = JSON.stringify(value, (_, member: unknown) => {
    if (member instanceof Expanded) return member.text;
    // The trip through UTF-8 replaces half a surrogate pair, whose escape YAML refuses.
    return typeof member === "string" ? Buffer.from(member).toString().split("$").join("$$") : member;
  });
  return json.replace(UNSAFE_IN_YAML, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

type Section = "receivers" | "processors" | "connectors" | "exporters" | "extensions";

interface Pipeline {
  readonly from: Component;
  readonly through: readonly Component[];
  readonly to: readonly Component[];
}

export function connector(name: string): Component {
  return { id: `forward/${name}`, config: {} };
}

/** Only what a pipeline uses is written. */
export class ConfigDocument {
  readonly #sections: Record<Section, JsonObject> = {
    receivers: {},
    processors: {},
    connectors: {},
    exporters: {},
    extensions: {},
  };
  readonly #pipelines: JsonObject = {};
  readonly #telemetry: JsonObject | undefined;

  constructor(telemetry?: JsonObject) {
    this.#telemetry = telemetry;
  }

  addExtension(extension: Component): void {
    this.#declare("extensions", extension);
  }

  addPipeline(signal: Signal, name: string, { from, through, to }: Pipeline): void {
    this.#pipelines[`${signal}/${name}`] = {
      receivers: [this.#declare("receivers", from)],
      processors: through.map((processor) => this.#declare("processors", processor)),
      exporters: to.map((exporter) => this.#declare("exporters", exporter)),
    };
  }

  /** Files that the collector merges into this config, each about `partBytes` at most. */
  toParts(partBytes = Number.POSITIVE_INFINITY): string[] {
    const extensions = Object.keys(this.#sections.extensions);
    const empty = (): { sections: Record<string, JsonObject>; bytes: number } => ({ sections: {}, bytes: 0 });
    let part = empty();
    const parts = [part];
    for (const [section, members] of Object.entries({ ...this.#sections, pipelines: this.#pipelines })) {
      for (const [id, config] of sortedEntries(members)) {
        const bytes = id.length + Buffer.byteLength(serialize(config)) + 4;
        if (part.bytes > 0 && part.bytes + bytes > partBytes) {
          part = empty();
          parts.push(part);
        }
        part.sections[section] ??= {};
        part.sections[section][id] = config;
        part.bytes += bytes;
      }
    }
    return parts.map(({ sections: { pipelines, ...sections } }, i) =>
      serialize({ ...sections, service: { ...(i === 0 && { extensions, telemetry: this.#telemetry }), pipelines } }),
    );
  }

  #declare(section: Section, { id, config }: Component): string {
    this.#sections[id.startsWith("forward/") ? "connectors" : section][id] = config;
    return id;
  }
}
