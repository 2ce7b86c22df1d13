export { normalizeSpawnCommand, x } from "tinyexec";
