import type { ConfigError } from "../syntax/errors.ts";
import type { Section } from "../syntax/tree.ts";

export interface CompileSettings {
  /** Names this installation in the names of buffer and position files. */
  readonly id: string;
  /** The folder that holds the tenants' buffers. */
  readonly bufferFolder: string;
  readonly allowFile: boolean;
  readonly allowTagExpansion: boolean;
  trusts(namespace: string): boolean;
}

/** The admin namespace's `<plugin>` sections, by name. */
export type Plugins = ReadonlyMap<string, Section>;

/** What every step of compiling one namespace is given. */
export interface Context {
  readonly namespace: string;
  readonly settings: CompileSettings;
  readonly plugins: Plugins;
  /** What is accepted but has no effect. */
  readonly warnings: ConfigError[];
}
