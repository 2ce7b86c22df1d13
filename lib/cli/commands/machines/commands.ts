import { BusError } from "../../../base/errors.ts";
import { aborted } from "../../../base/time.ts";
import { listSome } from "../../../base/words.ts";
import { say, sayOnStderr, warn } from "../../output.ts";
import {
  choiceOption,
  command,
  durationOption,
  jsonArg,
  option,
  optionalPositional,
  positional,
  toggle,
} from "../../parse/command.ts";
import { machinesView } from "../../views/lists.ts";
import { present } from "../../views/present.ts";

const LONGEST_CODE = 4096;

export const commands = [
  command({
    name: "hub init",
    group: "Machines",
    summary: "Prepare this machine to serve its bus to others",
    example: "hub init --name desk.example.net",
    args: {
      name: option("HOST[:PORT]", "The address at which other machines reach this one (required)"),
      machine: option("NAME", "This machine's name on the bus (default: its host name)"),
    },
    async run({ name, machine }, invocation) {
      const { surroundings, program } = invocation;
      if (name === undefined) throw new BusError("usage", "--name is missing.");
      const hub = await (await import("../../../hub/hosting.ts")).initHub(surroundings, { name, machine });
      hub.warnings.forEach(warn);
      return `OK: the hub ${hub.url} will serve ${hub.database}, and this machine is its admin ${hub.machine}. ` +
        `Start it with: ${program} hub serve`;
    },
  }),
  command({
    name: "hub serve",
    group: "Machines",
    summary: "Serve the bus to paired machines over HTTPS",
    example: "hub serve --listen 10.0.0.5:7447",
    args: { listen: option("ADDR", "HOST:PORT, HOST or PORT (default: every interface, the hub's port)") },
    async run({ listen }, invocation) {
      const ending = invocation.signal("SIGINT", "SIGTERM");
      const { serveHub } = await import("../../../hub/hosting.ts");
      const { hub, listening, database } = await serveHub(invocation.surroundings, listen, sayOnStderr);
      say(`OK: serving ${database} on ${listening}`);
      await aborted(ending);
      await hub.close();
    },
  }),
  command({
    name: "invite",
    group: "Machines",
    summary: "Print a one-use code with which another machine joins",
    example: "invite laptop | ssh laptop iab join -",
    args: {
      name: positional("The new machine's name on the bus"),
      admin: toggle("Make it an admin"),
      role: choiceOption(["admin", "member"], "admin is the same as --admin"),
      ttl: durationOption("How long the code is good for (default 900 s)"),
    },
    async run({ name, admin, role: given, ttl }, invocation) {
      if (admin && given === "member") throw new BusError("usage", "--admin contradicts --role member.");
      const { makeInvitation } = await import("../../../hub/joining.ts");
      invocation.errorsToStderr = true;
      const { code, machine, role, expires_at } = await makeInvitation(
        await invocation.session(),
        name,
        admin || given === "admin",
        ttl,
      );
      sayOnStderr(`Give this code to "iab join -" on ${machine} before ${expires_at}. It pairs one ${role}.`);
      return code;
    },
  }),
  command({
    name: "join",
    group: "Machines",
    summary: "Pair this machine with a hub",
    example: "join - < code.txt",
    args: { code: optionalPositional("The invitation; - or nothing reads standard input") },
    async run({ code }, invocation) {
      const text = invocation.text({ text: code }, LONGEST_CODE);
      const joined = await (await import("../../../hub/joining.ts")).joinHub(invocation.surroundings, text);
      joined.warnings.forEach(warn);
      return `OK: joined ${joined.url} as ${joined.machine} (${joined.role}). Commands here now use its bus.`;
    },
  }),
  command({
    name: "leave",
    group: "Machines",
    summary: "Unpair this machine, and go back to local buses",
    example: "leave",
    args: {},
    async run(_args, { surroundings }) {
      const { url, warnings } = await (await import("../../../hub/joining.ts")).leaveHub(surroundings);
      warnings.forEach(warn);
      return `OK: left ${url}. Commands here use local buses again.`;
    },
  }),
  command({
    name: "machines",
    group: "Machines",
    summary: "List the paired machines and their agents",
    example: "machines",
    args: jsonArg,
    async run({ json }, invocation) {
      const machines = await (await invocation.session({ create: false })).bus.call("machines", {});
      return present(machines, machinesView, { json, program: invocation.program });
    },
  }),
  command({
    name: "bind",
    group: "Machines",
    summary: "Move an agent to another machine",
    example: "bind kimi laptop",
    args: { agent: positional("The agent"), machine: positional("The machine that is to act as it") },
    async run(args, { call, program }) {
      const { agent, machine, forgotten_folder } = await call("bind", args);
      const note =
        ` Its folder was ${forgotten_folder}; set the new one there: ${program} register ${agent} --cwd DIR`;
      return `OK: ${agent} is bound to ${machine}.${forgotten_folder ? note : ""}`;
    },
  }),
  command({
    name: "revoke",
    group: "Machines",
    summary: "Shut a machine out at once, or withdraw its invitation",
    example: "revoke laptop",
    args: { name: positional("The machine") },
    async run({ name }, { call, program }) {
      const { machine, agents } = await call("revoke", { name });
      const note = ` Still bound to it: ${listSome(agents)}. To move one: ${program} bind AGENT MACHINE`;
      return `OK: revoked ${machine}.${agents.length > 0 ? note : ""}`;
    },
  }),
];
