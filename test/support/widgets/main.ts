// `signalbox run`, with the widget feature in place of the real ones.
import { setMaxListeners } from "node:events";
import { Command } from "commander";
import { addFlags } from "../../../src/cli/flags.ts";
import { operatorSettings, RUN_FLAGS } from "../../../src/cli/run-flags.ts";
import { loadConnection } from "../../../src/kube/connection.ts";
import { runOperator } from "../../../src/runtime/operator.ts";
import { widgets } from "./feature.ts";

const command = new Command();
const read = addFlags(command, RUN_FLAGS);
command.parse();
const values = read(process.env);
const stop = new AbortController();
setMaxListeners(0, stop.signal);
process.once("SIGTERM", () => stop.abort());
await runOperator({ ...operatorSettings(values, await loadConnection(values)), features: [widgets] }, stop.signal);
process.exit(0);
