import type { View } from "../../runtime/view.ts";
import type { Fleet } from "./api/gateway.ts";
import type { EndpointRules } from "./outputs/endpoint.ts";

/** What resolving a route or a pipeline depends on, beside its own spec. */
export interface Surroundings {
  readonly view: View;
  readonly fleet: Fleet;
  readonly endpoints: EndpointRules;
}
