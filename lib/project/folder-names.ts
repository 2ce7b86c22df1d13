// Names that are derived from a path. Stored buses depend on them, so they must never change.
import { basename } from "node:path";

/** A folder name that people can recognise and that no other path shares. */
export function folderFor(path: string): string {
  // The 64-bit FNV-1a hash.
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(path)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return `${workspaceNamedAfter(path) ?? "project"}-${hash.toString(16).padStart(16, "0")}`;
}

/** A folder's name in the letters that an agent's name allows. */
export function workspaceNamedAfter(dir: string): string | undefined {
  const unaccented = basename(dir).normalize("NFKD").replace(/[\u0300-\u036f]/g, "");
  return unaccented.toLowerCase().replace(/[^a-z0-9._-]+/g, "-").replace(/^[._-]+/, "").slice(0, 40) ||
    undefined;
}
