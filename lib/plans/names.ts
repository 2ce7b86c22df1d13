// A plan's and its tasks' names as refs and folders. An id may be valid on the bus and not as either.
import { createHash } from "node:crypto";

const MAX_NAME_LENGTH = 60;

export function hashOfText(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

/** The nearest name for a plan that a file's name or a sentence gives. */
export function nameFrom(text: string): string {
  const joined = text.normalize().replace(/[^\p{L}\p{M}\p{Nd}_-]+/gu, "-").replace(/^[^\p{L}\p{Nd}]+/u, "");
  return [...joined].slice(0, MAX_NAME_LENGTH).join("").replace(/-+$/, "") || "plan";
}

export function isPlanName(name: string): boolean {
  return name.length <= MAX_NAME_LENGTH && /^[\p{L}\p{Nd}][\p{L}\p{M}\p{Nd}._-]*$/u.test(name) &&
    !/\.\.|\.$|\.lock$/.test(name);
}

/** One part of a path, which means the same on every file system. */
export function pathPart(name: string): string {
  const isPlain = /^[a-z0-9][a-z0-9_-]{0,59}$/.test(name) && !/^(con|prn|aux|nul|com\d|lpt\d)$/.test(name);
  return isPlain ? name : `${name.replace(/[^\w-]/g, "_").slice(0, 40)}+${hashOfText(name).slice(0, 10)}`;
}

/** The id of the draft that is written to this file. */
export function draftIdOf(path: string): string {
  return `draft:${hashOfText(path).slice(0, 10)}`;
}

/** The drafts that a plan may have come from. Its file names the draft too, so that it can be moved. */
export function draftsOf(path: string, text: string): string[] {
  return [draftIdOf(path), ...text.match(/\bdraft:[0-9a-f]{10}\b/) ?? []];
}

/** These keep the tasks' work. They are not below the branch, since `iab/p` and `iab/p/api` cannot both be refs. */
export function workRefs(plan: string): string {
  return `refs/iab/${pathPart(plan)}/`;
}

export function workRef(plan: string, task: string): string {
  return workRefs(plan) + pathPart(task);
}
