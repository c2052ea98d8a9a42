import * as z from "zod";
import { defineResource, READY_COLUMNS } from "../../../runtime/api/resource.ts";
import { FLUENTD_CONFIG } from "./names.ts";

export const FluentdConfig = defineResource({
  ...FLUENTD_CONFIG,
  description: "Rules for the logs of one namespace, in the Fluentd that runs on every node.",
  spec: z.object({
    fluentconf: z
      .string()
      .optional()
      .describe("Fluentd configuration. The texts of a namespace are joined in the order of their names."),
  }),
  status: z.object({
    error: z
      .object({
        message: z.string().describe("What is wrong, and what to do about it."),
        line: z.int().optional().describe("The line of spec.fluentconf, from 1."),
        column: z.int().optional().describe("The column, from 1."),
      })
      .optional()
      .describe("Why the text is not in use. Absent if the fault is in another object of the namespace."),
  }),
  columns: [...READY_COLUMNS, { name: "Error", jsonPath: ".status.error.message", priority: 1 }],
});
