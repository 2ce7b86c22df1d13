import { readdirSync, readFileSync, rmdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type { LocalClient, Place, Scope } from "../../clients/client.ts";
import { homeFolder, kindAt, linkTarget, writePrivateFile } from "../../project/folders.ts";
import { SKILLS } from "../skills/skills.embed.ts";

const OWN_MARK = "<!-- iab install replaces this file. Delete this line to keep your edits. -->";

export interface SkillChanges {
  changed: string[];
  /** Skills of these names that are the user's own, and so were left alone. */
  foreign: string[];
}

export function skillsFolder(client: LocalClient, scope: Scope, { env, dir }: Place): string {
  return client.skills?.[scope] ?? join(scope === "project" ? dir : homeFolder(env), ".agents", "skills");
}

/** `iab` is the shim as an agent types it. */
export function writeSkills(folder: string, iab: string, dryRun: boolean): SkillChanges {
  const changes: SkillChanges = { changed: [], foreign: [] };
  for (const { name, path, text, isForeign } of skillsIn(folder)) {
    const wanted = `${SKILLS[name]!.replaceAll("{iab}", () => iab)}\n${OWN_MARK}\n`;
    if (isForeign) changes.foreign.push(name);
    if (isForeign || text === wanted) continue;
    changes.changed.push(name);
    if (!dryRun) writePrivateFile(path, wanted, 0o644);
  }
  return changes;
}

/** Leaves each skill that one of the folders `inUse` reaches too, whether as the same folder or through a link. */
export function removeSkills(folder: string, inUse: string[], dryRun: boolean): string[] {
  const kept = new Set(inUse.flatMap((other) => skillsIn(other).map(({ path }) => path)));
  const own = skillsIn(folder).filter(({ path, text, isForeign }) => text && !isForeign && !kept.has(path));
  for (const { path } of dryRun ? [] : own) {
    rmSync(path);
    if (readdirSync(dirname(path)).length === 0) rmdirSync(dirname(path));
  }
  return own.map(({ name }) => name);
}

function skillsIn(folder: string) {
  return Object.keys(SKILLS).map((name) => {
    const path = linkTarget(join(folder, name, "SKILL.md"));
    const text = kindAt(path) === "file" ? readFileSync(path, "utf8") : undefined;
    return { name, path, text, isForeign: text !== undefined && !text.includes(OWN_MARK) };
  });
}
