import { runReloader } from "../../features/fluentd/reloader/service.ts";
import { keepHeapSmall } from "../../runtime/heap.ts";
import { createLogger } from "../../runtime/log.ts";
import type { DefineCommand } from "../command.ts";
import { addFlags } from "../flags.ts";
import { FLUENTD_FLAGS, serviceSettings } from "../fluentd-flags.ts";

export const define: DefineCommand = (command) => {
  const read = addFlags(command, FLUENTD_FLAGS);
  return async ({ environment, signal }) => {
    const values = read(environment);
    const settings = serviceSettings(values, environment);
    const log = createLogger(values.logLevel);
    keepHeapSmall(2);
    if (values.templatesDir) log.info("--templates-dir is not read: the base configuration is built in.");
    await runReloader(settings, log, signal);
    return 0;
  };
};
