// The node's addresses. They exist only in its own network namespace, which has no route to anywhere else.
export const NODE_NAME = "node1";
export const NODE_ADDRESS = "10.200.0.1";
export const POD_RANGE = "10.244.0.0/24";
export const SERVICE_RANGE = "10.96.0.0/16";
export const API_SERVICE_ADDRESS = "10.96.0.1";
