// A thousand collectors: first convergence, one edit, and a restart.
// The peer is the OpenTelemetry Operator: --peer otel-manager=PROGRAM --peer otel-crds=FOLDER
import type { Row, Suite } from "../harness/suite.ts";
import { signalbox, upstreamOf } from "./subjects.ts";
import { type Figures, runTrial } from "./trial.ts";

export const run: Suite = async ({ peers, scaled, progress }) => {
  const peer = upstreamOf(peers);
  const count = Math.max(scaled(1000), 3);
  const ours = await runTrial(signalbox, count, progress);
  const theirs = peer && (await runTrial(peer, count, progress));
  const row = (measure: string, unit: Row["unit"], of: (figures: Figures) => number, target?: Row["target"]): Row => ({
    measure,
    unit,
    ours: of(ours),
    peer: theirs && of(theirs),
    target,
  });
  const rows = [
    row("First convergence: time", "s", ({ first }) => first.seconds, { ratio: 0.75 }),
    row("First convergence: CPU", "s", ({ first }) => first.cpu, { ratio: 0.5 }),
    row("First convergence: reads", "", ({ first }) => first.reads, { atMost: 200 }),
    row("First convergence: writes", "", ({ first }) => first.writes, { atMost: 11 * count }),
    row("Peak memory", "MB", ({ peak }) => peak, { ratio: 1 }),
    row("One edit: until the Deployment changes", "ms", ({ edit }) => edit.ms),
    row("One edit: CPU", "ms", ({ edit }) => edit.cpuMs, { ratio: 0.5 }),
    row("One edit: writes", "", ({ edit }) => edit.writes, { atMost: 4 }),
    row("Restart: CPU", "s", ({ restart }) => restart.cpu, { ratio: 0.4 }),
    row("Restart: writes for unchanged collectors", "", ({ restart }) => restart.writes, { atMost: 0 }),
    row("Restart: until an edit lands", "s", ({ restart }) => restart.seconds, { ratio: 0.4 }),
  ];
  return [{ title: `${count.toLocaleString("en")} collectors`, rows }];
};
