import type { Session } from "../../connect/session.ts";
import { readPairing } from "../../project/pairing.ts";
import { type Finding, ok, warning } from "./finding.ts";

/** What this machine keeps about its hub. Whether the hub answers is the bus's check. */
export function checkPairing({ project, location }: Session): Finding[] {
  const pairing = readPairing(project.dataDir);
  if (!pairing) return [];
  const paired = `this machine is paired with ${pairing.url} as ${pairing.machine}`;
  return [
    location.kind === "hub" ? ok("hub", paired) : warning(
      "hub",
      `${paired}, but commands here use another bus`,
      "To use the hub, drop --db and unset IAB_DB, ORCHESTRATOR_DB and IAB_HUB.",
    ),
  ];
}
