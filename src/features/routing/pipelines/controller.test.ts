import { expect, test } from "vitest";
import { gateway, pipeline, pipelineOutput, SETTINGS, viewOf } from "../../../../test/support/routing/objects.ts";
import { parseResource } from "../../../runtime/api/parse.ts";
import { Board } from "../../../runtime/board.ts";
import { Catalog } from "../catalog.ts";
import { pipelineController } from "./controller.ts";

test.for([
  [{ otlp: true }, "False"],
  [{ otlp: false, fluentForward: true }, "False"],
  [{ otlp: false }, "True"],
])("with the inputs %j and no agent running, GatewayHealthy is %s", ([inputs, status]) => {
  const logs = pipeline("Log", "all", { output: pipelineOutput("https://otlp.example") });
  const controller = pipelineController("logs", new Catalog(SETTINGS), new Board(), SETTINGS.image);
  const { value } = parseResource(controller.resource, logs);
  const { conditions } = controller.plan(value, viewOf([gateway({ inputs }), logs]), undefined);
  expect(conditions).toContainEqual(expect.objectContaining({ type: "GatewayHealthy", status }));
});
