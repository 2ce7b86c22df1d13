import { readdirSync, readFileSync } from "node:fs";

const folder = new URL("./", import.meta.url);

/** Each skill's SKILL.md, by its name. */
export const SKILLS: Record<string, string> = Object.fromEntries(
  readdirSync(folder).filter((file) => file.endsWith(".md")).sort()
    .map((file) => [file.replace(/\.md$/, ""), readFileSync(new URL(file, folder), "utf8")]),
);
