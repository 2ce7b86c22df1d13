import { messageOf } from "../../../base/errors.ts";
import { findProject } from "../../../project/project.ts";
import { choiceOption, command, numberOption, option, toggle } from "../../parse/command.ts";
import { say, warn } from "../../output.ts";

export const commands = [
  command({
    name: "demo",
    group: "Get started",
    summary: "Watch scripted agents work through a plan, in a temporary folder",
    example: "demo",
    args: { ui: toggle("Watch it in a browser, at a slower pace") },
    run: async ({ ui }, invocation) => (await import("../../demo/demo.ts")).runDemo(invocation, ui),
  }),
  command({
    name: "demo-agent",
    summary: "One of the demo's scripted agents",
    example: "demo-agent",
    args: { "thinking-ms": numberOption("MS", "How long a task takes") },
    run: async (args, invocation) =>
      (await import("../../demo/demo.ts")).playAgent(invocation, args["thinking-ms"]),
  }),
  command({
    name: "init",
    group: "Get started",
    summary: "Write a roster for the agent clients on PATH",
    example: "init",
    args: {
      allow: option("LIST", "Also let launched agents do these: tests, commit or tests,commit"),
      print: toggle("Print the roster instead of writing it"),
      schema: toggle("Print the roster's JSON Schema and write nothing"),
    },
    rest: "[CLIENT...]",
    async run({ allow, print, schema }, { surroundings, rest }) {
      if (schema) return (await import("../../../setup/roster-schema.embed.ts")).ROSTER_JSON_SCHEMA;
      return (await import("../../../setup/init.ts")).init(surroundings, rest, { onlyPrint: print, allow });
    },
  }),
  command({
    name: "install",
    group: "Get started",
    summary: "Give agent clients the MCP server and the skills",
    example: "install claude codex --hooks",
    args: {
      scope: choiceOption(
        ["user", "project", "local"],
        "Whose settings to change (default user); local means project",
      ),
      hooks: toggle("Also add the hook that wakes an open client; with --remove, remove only that"),
      agent: option("NAME", "The client's agent, where the roster's client_hints do not say"),
      "dry-run": toggle("Say what would change, and change nothing"),
      remove: toggle("Take out what install put in"),
      replace: toggle("Take out the MCP server of inter-agent-bus, and keep the agent's name from it"),
      print: toggle("Print the MCP server's entry as JSON, and change nothing"),
      "agent-name": option("NAME", "The same as --agent"),
    },
    rest: "[CLIENT...]",
    async run({ scope: given = "user", "dry-run": dryRun, print, ...flags }, invocation) {
      const { install, serverEntries } = await import("../../../setup/install/install.ts");
      const scope = given === "local" ? "project" : given;
      flags.agent ??= flags["agent-name"];
      if (print) return serverEntries(invocation.surroundings, invocation.rest, flags.agent);
      if (given === "local") {
        warn("iab has no private scope per project, so the project's own settings are used.");
      }
      const { readRoster } = await import("../../../project/roster-file.ts");
      const { rosterPath } = findProject(invocation.surroundings);
      const roster = rosterPath && flags.hooks
        ? await readRoster(rosterPath).catch((error) => void warn(messageOf(error)))
        : undefined;
      const options = { ...flags, names: invocation.rest, scope, dryRun, roster, say, warn };
      if (!await install(invocation.surroundings, options)) invocation.exitCode = 1;
    },
  }),
  command({
    name: "doctor",
    group: "Get started",
    summary: "Check the setup, and say how to fix what is wrong",
    example: "doctor",
    args: { alert: toggle("Also send a test alert"), json: toggle("Print the findings as JSON") },
    async run({ alert, json }, invocation) {
      const { describeFindings, examine, sendTestAlert } = await import("../../../setup/doctor/doctor.ts");
      const findings = await examine(invocation.surroundings);
      if (alert) findings.push(await sendTestAlert(invocation.surroundings));
      if (findings.some(({ level }) => level === "error")) invocation.exitCode = 1;
      return json ? findings : describeFindings(findings);
    },
  }),
];
