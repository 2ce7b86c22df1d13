// The built files in the data folder: the shim's copy, and the copies that it replaced at an upgrade.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { kindAt } from "../../project/folders.ts";
import { STAMP } from "./stamp.embed.ts";

interface Build {
  /** The newest format that it knows. */
  format: number;
  version: string;
}

/** The first release has no stamp. */
const UNSTAMPED: Build = { format: 1, version: "0.1.0" };

export const OWN_BUILD = readStamp(STAMP);

/** Tells a keeper the format of the iab that started it. The first release does not set it. */
export const STARTER_FORMAT = "IAB_STARTER_FORMAT";

export function shimCopyIn(dataDir: string): string {
  return join(dataDir, "bin", "iab.mjs");
}

/** Where the shim's copy goes when one of a newer format replaces it. Other buses may still need it. */
export function keptCopyIn(dataDir: string, format: number): string {
  return join(dataDir, "bin", `iab-format-${format}.mjs`);
}

/** A built file that works on a bus of this format without upgrading it, if the data folder has one. */
export function copyForFormat(dataDir: string, format: number): string | undefined {
  return [shimCopyIn(dataDir), keptCopyIn(dataDir, format)].find((path) => buildAt(path)?.format === format);
}

export function buildAt(path: string): Build | undefined {
  return kindAt(path) === "file" ? readStamp(readFileSync(path, "latin1")) : undefined;
}

export function isNewer(build: Build, than: Build): boolean {
  if (build.format !== than.format) return build.format > than.format;
  const numbers = ({ version }: Build) => version.split(".", 3).map((part) => parseInt(part));
  const theirs = numbers(than);
  return (numbers(build).map((part, index) => part - theirs[index]!).find(Boolean) ?? 0) > 0;
}

function readStamp(text: string): Build {
  const [, format, version] = /iab-stamp\/(\d+)\/([\w.+-]+)\//.exec(text) ?? [];
  return version ? { format: Number(format), version } : UNSTAMPED;
}
