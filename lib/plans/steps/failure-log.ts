// The log of the tests that failed in the last round, put where the next author can read it.
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { tellsOfFailure } from "../../base/markers.ts";
import { kindAt } from "../../project/folders.ts";
import type { Step } from "./step.ts";

const MOST_EXCERPT_CHARS = 8000;

export interface FailureLog {
  path: string;
  /** The lines around its first failures, apart from those that the bus has kept of its end. */
  excerpt: string;
}

export function writeFailureLog(step: Step): FailureLog | undefined {
  const last = step.context.history.findLast(({ outcome }) => outcome === "failed" || outcome === "passed");
  const source = last?.outcome === "failed" && step.folder.log(last.run!);
  if (!source || !kindAt(source)) return undefined;
  const log = step.secrets.mask(stripVTControlCharacters(readFileSync(source, "utf8")).replaceAll("\0", ""));
  removeFailureLog(step);
  writeFileSync(pathOf(step), log);
  return { path: pathOf(step), excerpt: aroundFailures(log, last.text) };
}

/** The lines around a log's first failures, apart from those that are in `seen`. */
export function aroundFailures(log: string, seen = ""): string {
  const lines = log.split("\n").map((line) => line.slice(0, 500));
  const hits = lines.flatMap((line, at) => tellsOfFailure(line) ? at : []).slice(0, 50);
  const near = (hits.length > 0 ? hits : [2]).flatMap((at) => lines.slice(Math.max(at - 2, 0), at + 8));
  const unseen = [...new Set(near)].filter((line) => !seen.includes(line.trim()));
  return unseen.join("\n").slice(0, MOST_EXCERPT_CHARS).toWellFormed();
}

export function removeFailureLog(step: Step): void {
  rmSync(pathOf(step), { force: true, recursive: true });
}

/** Inside the tree, since a client may read nothing else. */
function pathOf({ tree }: Step): string {
  return join(tree.cwd, "iab-failure.log");
}
