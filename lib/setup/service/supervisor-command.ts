// What a service runs. It is checked before installing, since nobody would see it fail afterwards.
import { dirname } from "node:path";
import { Session } from "../../connect/session.ts";
import type { Surroundings } from "../../project/project.ts";
import type { ServiceCommand, Target } from "./plan.ts";

export async function supervisorCommand(
  { subject, manager }: Target,
  surroundings: Surroundings,
  { host, print, warn }: { host?: string; print: boolean; warn(message: string): void },
): Promise<ServiceCommand> {
  const session = await Session.open(surroundings, {
    roster: "required",
    create: false,
    warn,
  });
  try {
    const { entries, problems } = session.roster!;
    for (const { message } of problems) warn(message);
    if (!entries.some((entry) => entry.launch)) warn(`no agent in ${subject} has a launch block yet.`);
    const caveat = manager.folderCaveat?.(dirname(subject), surroundings.env);
    if (caveat) warn(caveat);
    if (!print) await session.bus.call("openRuns", {});
  } finally {
    await session.close();
  }
  const words = ["supervise", "--roster", subject, ...(host === undefined ? [] : [`--host=${host}`])];
  return { words, location: session.location };
}
