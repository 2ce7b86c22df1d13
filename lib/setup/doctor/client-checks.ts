import { join } from "node:path";
import { OTHER_TOOL } from "../../base/names.ts";
import { type LocalClient, type Place, type Scope, SCOPES } from "../../clients/client.ts";
import type { Session } from "../../connect/session.ts";
import { kindAt } from "../../project/folders.ts";
import { findIdentity } from "../../project/identity.ts";
import { valueAt } from "../../project/json.ts";
import { findProgram } from "../../project/programs.ts";
import { placeOf } from "../install/install.ts";
import { otherRegistration, replaceCommand } from "../install/other-tool.ts";
import { argvOf, readRegistration, type Registration } from "../install/registration.ts";
import { skillsFolder } from "../install/skill-files.ts";
import { allClients, programOf } from "../local-clients.ts";
import { SKILLS } from "../skills/skills.embed.ts";
import { failure, type Finding, fromError, fromProblem, ok, warning } from "./finding.ts";
import { serverBusProblem } from "./server-bus.ts";
import { listSome } from "../../base/words.ts";

/** Reads the clients' settings, and starts none of them. */
export async function checkClients(session: Session): Promise<Finding[]> {
  const place = placeOf(session.surroundings);
  const findings: Finding[] = [];
  for (const client of allClients(place)) {
    const isInstalled = programOf(client, place) !== undefined;
    const own: Finding[] = [];
    for (const scope of SCOPES.filter((scope) => client.serverFile[scope])) {
      try {
        const registration = await readRegistration(client, scope);
        if (registration.entry) own.push(...checkEntry(session, client, scope, place, registration));
        const other = await otherRegistration(client, scope);
        if (other.entry) {
          const cause = `${client.title} has the server ${OTHER_TOOL} ${
            registration.entry ? "as well as iab's, " : ""
          }in ${other.file.path}`;
          own.push(
            warning("client", cause, `Run: ${replaceCommand(session.surroundings.program, client, scope)}`),
          );
        }
      } catch (error) {
        if (isInstalled) own.push(fromError("client", error, client.title));
      }
    }
    if (isInstalled && own.length === 0) {
      const fix = `Run: ${session.surroundings.program} install ${client.id}`;
      own.push(warning("client", `${client.title} does not have iab's MCP server`, fix));
    }
    findings.push(...own);
  }
  return findings;
}

function checkEntry(
  { roster, surroundings }: Session,
  client: LocalClient,
  scope: Scope,
  place: Place,
  { file, entry = {} }: Registration,
): Finding[] {
  const subject = `${client.title}'s entry in ${file.path}`;
  const install = `${surroundings.program} install ${client.id}${
    scope === "project" ? " --scope project" : ""
  }`;
  const reinstall = `Run: ${install}`;
  const argv = argvOf(entry);
  const wanted = client.entry(argv);
  const setsName = ["env", "environment"].flatMap((
    key,
  ) => [[key, "IAB_AGENT_NAME"], [key, "ORCHESTRATOR_AGENT_NAME"]])
    .find((at) => /^[^${]/.test(String(valueAt(entry, at) ?? "")));
  const lacks = Object.entries(wanted).flatMap(([key, value]) => {
    if (["type", "command", "args"].includes(key)) return [];
    if (!(key in entry)) return [key];
    const isExtended = Array.isArray(value) && client.extendedKeys?.includes(key);
    const missing = isExtended ? value.filter((item) => ![entry[key]].flat().includes(item)) : [];
    return missing.length > 0 ? [`${listSome(missing)} in ${key}`] : [];
  });
  const otherBus = serverBusProblem(surroundings, client, scope, entry);
  const hasName = argv.some((word) => word.startsWith("--agent")) || setsName;
  const folders = SCOPES.map((scope) => skillsFolder(client, scope, place));
  const missingSkills = Object.keys(SKILLS)
    .filter((name) => !folders.some((folder) => kindAt(join(folder, name, "SKILL.md"))));
  const findings = [
    !entry.url && !findProgram(argv[0] ?? "", place.env, place.dir) &&
    failure("client", `${subject} starts ${argv[0] ?? "nothing"}, which was not found`, reinstall),
    (entry.enabled === false || entry.disabled === true) &&
    warning("client", `${subject} is switched off`, "Switch it on there."),
    lacks.length > 0 && warning("client", `${subject} lacks ${lacks.join(" and ")}`, reinstall),
    otherBus &&
    fromProblem("warning", "client", { ...otherBus, cause: `the server of ${subject} ${otherBus.cause}` }),
    setsName && warning(
      "client",
      `${subject} sets ${setsName[1]}, which can replace the name that a launch sets`,
      `Delete that variable there. ${reinstall} --agent NAME`,
    ),
    roster && !hasName && !findIdentity({}, roster, { clientName: client.hint }).name && warning(
      "client",
      `an open ${client.title} cannot tell which agent it is, since no single roster entry's client_hints fit it`,
      `${
        client.hint ? `Give one entry "client_hints": ["${client.hint}"], or run` : "Run"
      }: ${install} --agent NAME`,
    ),
    missingSkills.length > 0 &&
    warning("client", `${client.title} lacks the skills ${missingSkills.join(", ")}`, reinstall),
  ].filter((finding) => !!finding);
  return findings.length > 0
    ? findings
    : [ok("client", `${client.title} has the MCP server, in ${file.path}`)];
}
