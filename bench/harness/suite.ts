export interface BenchOptions {
  /** Paths of peers' programs and files, by the name given to `--peer`. A suite without its peer measures ours alone. */
  readonly peers: Readonly<Record<string, string | undefined>>;
  /** A workload's count, multiplied by `--scale`. */
  scaled(count: number): number;
  progress(message: string): void;
}

export interface Row {
  readonly measure: string;
  readonly unit: "s" | "ms" | "MB" | "%" | "×" | "";
  readonly ours: number;
  /** The peer's figure, or whatever else ours is set against, from the same run. */
  readonly peer?: number;
  /** The most that ours may be: as a ratio to the peer, or in its own unit. */
  readonly target?: { readonly ratio: number } | { readonly atMost: number };
}

export interface Table {
  readonly title: string;
  /** The heading of the `peer` column. */
  readonly against?: string;
  readonly rows: readonly Row[];
}

/** Each suite's file exports one of these as `run`. It throws if it cannot prove that the work was done. */
export type Suite = (options: BenchOptions) => Promise<readonly Table[]>;
