import { join } from "node:path";
import { OTHER_TOOL } from "../../base/names.ts";
import { listSome } from "../../base/words.ts";
import { type LocalClient, type Place, type Scope, SCOPES } from "../../clients/client.ts";
import type { Session } from "../../connect/session.ts";
import { kindAt } from "../../project/folders.ts";
import { findIdentity } from "../../project/identity.ts";
import { findProgram } from "../../project/programs.ts";
import { placeOf } from "../install/install.ts";
import {
  argvOf,
  installCommand,
  otherRegistration,
  readRegistration,
  type Registration,
  variablesOf,
} from "../install/registration.ts";
import { skillsFolder } from "../install/skill-files.ts";
import { allClients, programOf } from "../local-clients.ts";
import { SKILLS } from "../skills/skills.embed.ts";
import { failure, type Finding, fromError, ok, warning } from "./finding.ts";
import { outsidePlans } from "./plan-checks.ts";
import { reasonNotToTry, serverFinding, serverStart, tryServer } from "./server-start.ts";

interface Site {
  session: Session;
  busAnswers: boolean;
  place: Place;
}

/** Reads the clients' settings, and starts none of them. */
export async function checkClients(session: Session, busAnswers: boolean): Promise<Finding[]> {
  const site = { session, busAnswers, place: placeOf(session.surroundings) };
  return (await Promise.all(allClients(site.place).map((client) => checkClient(site, client)))).flat();
}

async function checkClient(site: Site, client: LocalClient): Promise<Finding[]> {
  const { program } = site.session.surroundings;
  const isInstalled = programOf(client, site.place) !== undefined;
  const findings: Finding[] = [];
  for (const scope of SCOPES.filter((scope) => client.serverFile[scope])) {
    try {
      const registration = readRegistration(client, scope);
      if (registration.entry) findings.push(...await checkEntry(site, client, scope, registration));
      const other = otherRegistration(client, scope);
      if (!other.entry) continue;
      const both = registration.entry ? "as well as iab's, " : "";
      const cause = `${client.title} has the server ${OTHER_TOOL} ${both}in ${other.file.path}`;
      findings.push(warning("client", cause, `Run: ${installCommand(program, client, scope)} --replace`));
    } catch (error) {
      if (isInstalled) findings.push(fromError("client", error, client.title));
    }
  }
  if (!isInstalled || findings.length > 0) return findings;
  return [
    outsidePlans(
      site.session,
      "client",
      `${client.title} does not have iab's MCP server`,
      `Run: ${program} install ${client.id}`,
    ),
  ];
}

async function checkEntry(
  { session, busAnswers, place }: Site,
  client: LocalClient,
  scope: Scope,
  { file, entry = {} }: Registration,
): Promise<Finding[]> {
  const { roster, surroundings } = session;
  const subject = `${client.title}'s entry in ${file.path}`;
  const install = installCommand(surroundings.program, client, scope);
  const reinstall = `Run: ${install}`;
  const argv = argvOf(entry);
  const wanted = client.entry(argv);
  // A value that the client expands, such as `${IAB_AGENT_NAME}`, passes the launch's name on.
  const setsName = ["IAB_AGENT_NAME", "ORCHESTRATOR_AGENT_NAME"]
    .find((name) => /^[^${]/.test(String(variablesOf(entry)[name] ?? "")));
  const lacks = Object.entries(wanted).flatMap(([key, value]) => {
    if (["type", "command", "args"].includes(key)) return [];
    if (!(key in entry)) return [key];
    const isExtended = Array.isArray(value) && client.extendedKeys?.includes(key);
    const missing = isExtended ? value.filter((item) => ![entry[key]].flat().includes(item)) : [];
    return missing.length > 0 ? [`${listSome(missing)} in ${key}`] : [];
  });
  const start = serverStart(surroundings, client, scope, entry);
  const untried = busAnswers ? reasonNotToTry(session, start, scope) : "the bus does not answer";
  const trial = untried ? undefined : await tryServer(start);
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
    serverFinding(`the server of ${subject}`, start, trial, reinstall),
    setsName && warning(
      "client",
      `${subject} sets ${setsName}, which can replace the name that a launch sets`,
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
  if (findings.length > 0) return findings;
  const outcome = untried
    ? `it was not started, since ${untried}`
    : "started as it would be there, it reaches its bus";
  return [ok("client", `${client.title} has the MCP server, in ${file.path}; ${outcome}`)];
}
