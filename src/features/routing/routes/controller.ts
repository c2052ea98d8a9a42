import { keyOf } from "../../../kube/objects.ts";
import { conditionOf } from "../../../runtime/api/resource.ts";
import { type Controller, defineController } from "../../../runtime/controller.ts";
import { otlpEndpoint } from "../api/names.ts";
import { TelemetryRoute } from "../api/route.ts";
import { type Catalog, READS, SHARDING } from "../catalog.ts";
import { accepted } from "../destination.ts";
import { type FlowBoard, flowCondition } from "../flow/conditions.ts";
import { watchExpiry } from "../outputs/tls.ts";
import { routeName } from "./resolve.ts";

/** A route only reports on itself. The gateway's controller is what puts it into effect. */
export function routeController(catalog: Catalog, flows: FlowBoard): Controller {
  return defineController({
    resource: TelemetryRoute,
    reads: READS,
    sharding: SHARDING,
    plan(route, view) {
      const { namespace } = catalog.requireFleet(view);
      const { destination, warnings } = accepted(catalog.route(view, keyOf(route.metadata)));
      const { warning, recheckInMs } = watchExpiry(destination.expiry, view.now());
      return {
        readiness: catalog.readinessOf(view, destination),
        status: { endpoint: otlpEndpoint(namespace) },
        conditions: [flowCondition(view.posted(flows, routeName(route.metadata)), conditionOf(route, "Flowing"))],
        warnings: [...warnings, ...(warning ? [warning] : [])],
        recheckInMs,
      };
    },
    onFailure: () => ({
      conditions: [{ type: "Flowing", status: "Unknown", reason: "NotRouted", message: "See the Ready condition." }],
    }),
  });
}
