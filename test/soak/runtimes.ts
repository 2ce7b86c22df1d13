// Where the short soaks of the suite run.
import { describeRuntime } from "../bench/rig.ts";
import { whyNoSoak } from "./soak.ts";

export const skip = process.env.CI === "true" ? undefined : whyNoSoak();
const other = process.versions.deno
  ? process.env.IAB_TEST_NODES?.split(":").at(-1)
  : process.env.IAB_TEST_DENO;
export const runtimes = [process.execPath, other].filter(Boolean).map(
  describeRuntime,
);
