// Work that is timed inside one process runs in a driver, on the runtime that is being measured.
import { join } from "node:path";
import { ROOT } from "../support/product.ts";
import { outputOf } from "./rig.ts";

export function startDriver(rig, runtime, name, settings, options) {
  const flags = runtime.isDeno ? ["run", "-A", "-q", "--config", join(ROOT, "deno.json")] : ["--no-warnings"];
  const script = join(ROOT, "test", "bench", "drivers", `${name}.ts`);
  return rig.start([runtime.path, ...flags, script, JSON.stringify(settings)], options);
}

/** What the driver reports, on its last line. */
export async function drive(rig, runtime, name, settings) {
  return JSON.parse((await outputOf(startDriver(rig, runtime, name, settings))).split("\n").at(-1));
}
