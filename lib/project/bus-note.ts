// A project's bus is found by the project's path. A note beside it lets the project find it again after a rename.
import { existsSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { orUndefined } from "../base/errors.ts";
import { namesIn, textIn, writePrivateFile } from "./folders.ts";
import { BUS_NOTE, busFileFor, type Project } from "./project.ts";

interface BusNote {
  /** The path that named the bus. */
  key: string;
  /** The project's folder, which differs from the key in some git layouts. */
  folder: string;
  identity: string | undefined;
}

type NotedBus = BusNote & { bus: string };

export function writeBusNote({ busKey: key, dir, dataDir }: Project): void {
  const bus = busFileFor(key, dataDir);
  if (key === undefined || !existsSync(bus)) return;
  const note: BusNote = { key, folder: dir ?? key, identity: identityOfFolder(key) };
  try {
    if (note.identity) writePrivateFile(join(dirname(bus), BUS_NOTE), JSON.stringify(note));
  } catch {
    // A full disk must not fail a command for this. The next one tries again.
  }
}

export function notedBuses(dataDir: string): NotedBus[] {
  const root = join(dataDir, "buses");
  return namesIn(root).flatMap((name) => {
    const bus = join(root, name, "bus.db");
    const note: BusNote | undefined = orUndefined(() => JSON.parse(textIn(root, name, BUS_NOTE)));
    return note && existsSync(bus) ? [{ ...note, bus }] : [];
  });
}

/** The buses that this very folder had under other paths. */
export function formerBuses({ busKey, dataDir }: Project): NotedBus[] {
  const identity = busKey && identityOfFolder(busKey);
  return !identity
    ? []
    : notedBuses(dataDir).filter((noted) =>
      noted.identity === identity && noted.bus !== busFileFor(busKey, dataDir) &&
      identityOfFolder(noted.key) !== identity
    );
}

/** Identifies a folder across a rename, by its inode and its creation time, since inodes are reused. */
function identityOfFolder(path: string): string | undefined {
  const found = orUndefined(() => statSync(path));
  return found && `${found.ino}:${Math.floor(found.birthtimeMs)}`;
}
