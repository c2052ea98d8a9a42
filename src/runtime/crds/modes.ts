export const INSTALL_MODES = ["true", "false", "adopt"] as const;
export type InstallMode = (typeof INSTALL_MODES)[number];
