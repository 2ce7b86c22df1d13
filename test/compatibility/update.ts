// Rewrites the reference, and adds new promises to the snapshot. It never takes one out.
import { readFileSync, writeFileSync } from "node:fs";
import { referencePage } from "./reference.ts";
import { surfaceLines } from "./surface.ts";

const snapshot = new URL("surface.txt", import.meta.url);
const promised = readFileSync(snapshot, "utf8").split(/\r?\n/).filter(Boolean);
writeFileSync(snapshot, `${[...new Set([...promised, ...surfaceLines()])].sort().join("\n")}\n`);
writeFileSync(new URL("../../docs/reference.md", import.meta.url), referencePage());
