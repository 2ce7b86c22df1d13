// What the files of several clients are built from.
import { join } from "node:path";
import * as v from "valibot";
import { type Environment, firstSet, homeFolder, resolvePath } from "../project/folders.ts";
import type { ServerEntry } from "./client.ts";

export const SERVER_NAME = "iab";
/** How long an entry asks its client to let one MCP call last. */
export const CALL_LIMIT_SECONDS = 1800;
export const CALL_LIMIT_MS = CALL_LIMIT_SECONDS * 1000;

export const EDITS_ONLY =
  "may edit files in its folder, but may not run the tests, commit or reach the network";
export const UNCONFINED = {
  limits: "runs every tool unasked: it may run the tests, commit and reach the network",
  advice: "Give it a work tree of its own with launch.cwd, or start it inside a container.",
};
export const NEEDS_TRUST = "it reads a project's settings only once you trust the folder";

/** What a launched agent may run. Not all of iab, since `worker` and `watch --exec` start any program. */
export function allowedCommands(iab: string): string[] {
  return ["poll", "notify", "claim", "extend", "result", "publish"].map((command) => `${iab} ${command}`);
}

/** The folder that `variable` names, or else the usual one in the home folder. */
export function settingsFolder(env: Environment, variable: string, ...usual: string[]): string {
  const moved = firstSet(env, variable)?.value;
  return moved ? resolvePath(moved, ".", env) : join(homeFolder(env), ...usual);
}

export function commandAndArgs([command, ...args]: string[]): ServerEntry {
  return { command, args };
}

/** Schemas for the figures in a client's output. `count` is a number of tokens that is 0 when missing. */
export function figureSchemas() {
  const tokens = v.pipe(v.number(), v.minValue(0), v.maxValue(1e12));
  return {
    dollars: v.pipe(v.number(), v.minValue(0), v.maxValue(1e9)),
    tokens,
    count: v.optional(tokens, 0),
  };
}

export function sum(numbers: number[]): number {
  return numbers.reduce((total, number) => total + number, 0);
}
