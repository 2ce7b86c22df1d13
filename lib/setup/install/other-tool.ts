// The MCP server that inter-agent-bus has registered in a client. With both, an agent has two sets of the same tools.
import { nameProblem, normalName, OTHER_TOOL } from "../../base/names.ts";
import type { LocalClient, Scope } from "../../clients/client.ts";
import { valueAt } from "../../project/json.ts";
import { readRegistration, type Registration, type Target } from "./registration.ts";

export function otherRegistration(client: LocalClient, scope: Scope): Promise<Registration> {
  return readRegistration(client, scope, OTHER_TOOL);
}

/** The identity that its entry gives, which iab's entry takes over when it replaces it. */
export function agentIn({ entry }: Registration): string | undefined {
  const given = ["env", "environment"].map((key) => valueAt(entry, [key, "IAB_AGENT_NAME"])).find(Boolean);
  return typeof given === "string" && !nameProblem(normalName(given)) ? normalName(given) : undefined;
}

export async function removeOtherRegistration({ client, scope, dryRun }: Target): Promise<void> {
  const { file, at } = await otherRegistration(client, scope);
  await file.remove(at);
  if (!dryRun) file.save();
}

export function replaceCommand(program: string, client: LocalClient, scope: Scope): string {
  return `${program} install ${client.id}${scope === "project" ? " --scope project" : ""} --replace`;
}
