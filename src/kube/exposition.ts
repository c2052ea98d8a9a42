export interface Sample {
  readonly name: string;
  readonly labels: Readonly<Record<string, string>>;
  readonly value: number;
}

const SAMPLE = /^([a-zA-Z_:][\w:]*)(?:\{(.*)\})? (\S+)(?: -?\d+)?$/;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

/** The samples in Prometheus's text format whose names start with the prefix. */
export function parseSamples(text: string, prefix = ""): Sample[] {
  return text.split("\n").flatMap((line) => {
    const [, name, labelText = "", value] = (line.startsWith(prefix) && SAMPLE.exec(line)) || [];
    if (!name) return [];
    const labels = [...labelText.matchAll(LABEL)].map(([, key, escaped = ""]) => [
      key,
      escaped.replace(/\\(.)/g, (_, letter) => (letter === "n" ? "\n" : letter)),
    ]);
    return [{ name, labels: Object.fromEntries(labels), value: Number(value) }];
  });
}

/** The sum of a metric's series that have the given labels. */
export function sumOf(samples: readonly Sample[], name: string, labels: Readonly<Record<string, string>> = {}): number {
  return samples
    .filter(
      (sample) => sample.name === name && Object.entries(labels).every(([key, value]) => sample.labels[key] === value),
    )
    .reduce((sum, { value }) => sum + value, 0);
}
