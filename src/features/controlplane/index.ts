import type { Feature } from "../../runtime/feature.ts";
import { COMPONENT_KINDS } from "./api/components.ts";
import { NestedControlPlane, NestedControlPlaneTemplate } from "./api/control-plane.ts";
import { NestedCluster, NestedClusterTemplate } from "./api/nested-cluster.ts";
import { apiServerController } from "./components/apiserver.ts";
import { controllerManagerController } from "./components/controller-manager.ts";
import { controlPlaneController } from "./control-plane.ts";
import { etcdController } from "./etcd/controller.ts";
import { nestedClusterController } from "./nested-cluster.ts";
import type { Settings } from "./settings.ts";

export function controlPlaneFeature(settings: Settings): Feature {
  return {
    resources: [
      NestedControlPlane,
      NestedControlPlaneTemplate,
      ...Object.values(COMPONENT_KINDS),
      NestedCluster,
      NestedClusterTemplate,
    ],
    controllers: [
      controlPlaneController(settings),
      etcdController(settings),
      apiServerController(settings),
      controllerManagerController(settings),
      nestedClusterController,
    ],
  };
}
