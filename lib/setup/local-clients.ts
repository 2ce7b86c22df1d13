// The clients as they are set up on this machine, and which of them a command means.
import { BusError } from "../base/errors.ts";
import { normalName } from "../base/names.ts";
import { closest, quoted } from "../base/words.ts";
import type { Client, LaunchLine, LocalClient, Place } from "../clients/client.ts";
import { CLIENTS } from "../clients/list.ts";
import { kindAt, writePrivateFile } from "../project/folders.ts";
import { findProgram } from "../project/programs.ts";

const CLIENT_IDS = CLIENTS.map(({ id }) => id);

export function allClients(place: Place): LocalClient[] {
  return CLIENTS.map((client) => ({ ...client, ...client.setup(place) }));
}

/** The named clients, or with no names those on PATH. */
export function chooseClients(names: string[], place: Place): LocalClient[] {
  const clients = allClients(place);
  if (names.length === 0) return clients.filter((client) => programOf(client, place));
  const chosen = names.flatMap((name) => name.split(",")).filter(Boolean).map((name) => {
    const id = normalName(name).replace(/[- ](code|cli)$/, "");
    const client = clients.find((client) => client.id === id);
    if (client) return client;
    const [meant] = closest(id, CLIENT_IDS);
    const hint = meant ? `Did you mean ${meant}?` : `Choose from: ${CLIENT_IDS.join(", ")}.`;
    throw new BusError("usage", `unknown client ${quoted(name)}. ${hint}`);
  });
  return [...new Set(chosen)];
}

export function noClientFound(suggested: string): BusError {
  return new BusError(
    "not_found",
    `none of ${CLIENT_IDS.join(", ")} is on PATH. Install one, or name it: ${suggested} ${CLIENT_IDS[0]}`,
  );
}

export function programOf(client: Client, { env, dir }: Place): string | undefined {
  return [client.program, ...client.otherPrograms ?? []].map((name) => findProgram(name, env, dir)).find(
    Boolean,
  );
}

export function writeMissingFiles({ files = [] }: LaunchLine): void {
  for (const { path, content } of files) if (!kindAt(path)) writePrivateFile(path, content);
}
