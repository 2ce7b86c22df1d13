import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** A program on PATH, and the test options that skip without it. CI installs it, so there the test fails. */
export function needs(...names) {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const path = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  const skip = path === undefined && process.env.CI !== "true" && `${names[0]} is not on PATH`;
  return { path: path ?? names[0], options: { skip } };
}
