import { Board } from "../../runtime/board.ts";
import type { Feature } from "../../runtime/feature.ts";
import { TelemetryGateway } from "./api/gateway.ts";
import { SIGNALS } from "./api/names.ts";
import { TelemetryRoute } from "./api/route.ts";
import { Catalog } from "./catalog.ts";
import { explainPod } from "./explain.ts";
import { gatewayController } from "./fleet/controller.ts";
import type { FlowBoard } from "./flow/conditions.ts";
import { routingMeter } from "./flow/meter.ts";
import { flowTask } from "./flow/task.ts";
import { pipelineController } from "./pipelines/controller.ts";
import { PIPELINE_KINDS } from "./pipelines/kinds.ts";
import { routeController } from "./routes/controller.ts";
import type { RoutingSettings } from "./settings.ts";

export function routingFeature(settings: RoutingSettings): Feature {
  const catalog = new Catalog(settings);
  const flows: FlowBoard = new Board();
  return {
    meter: routingMeter,
    resources: [TelemetryGateway, TelemetryRoute, ...Object.values(PIPELINE_KINDS)],
    controllers: [
      gatewayController(settings, catalog, flows),
      routeController(catalog, flows),
      ...SIGNALS.map((signal) => pipelineController(signal, catalog, flows, settings.image)),
    ],
    tasks: settings.probeIntervalMs > 0 ? [flowTask(catalog, flows, settings.probeIntervalMs)] : [],
    explainPod: (pod, view) => explainPod(pod, view, catalog),
  };
}
