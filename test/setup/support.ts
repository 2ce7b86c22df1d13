import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { scratchProject } from "../support/product.ts";

export const read = (...path) => readFileSync(join(...path), "utf8");

export function write(path, content, mode = 0o644) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content, { mode });
  return path;
}

/** A project whose PATH holds only the given stand-ins, so that no client of this machine's is ever found. */
export function projectWith(t, programs = {}, options = {}) {
  const bin = t.folder();
  for (const [name, script] of Object.entries(programs)) {
    write(join(bin, name), `#!/bin/sh\n${script}\n`, 0o755);
  }
  return scratchProject(t, { ...options, env: { PATH: bin, ...options.env } });
}

export function filesUnder(folder) {
  return readdirSync(folder, { recursive: true }).sort();
}
