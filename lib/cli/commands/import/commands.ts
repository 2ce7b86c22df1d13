import { command, option, optionalPositional, positional, toggle } from "../../parse/command.ts";

const flags = {
  "dry-run": toggle("Say what would be copied, and change nothing"),
  bind: option("MACHINE", "On a hub, bind the source's agents to this machine"),
  json: toggle("Print the report as JSON"),
};

export const commands = [
  command({
    name: "import",
    group: "Upkeep",
    summary: "Copy another bus, or the database of inter-agent-bus, into this bus",
    example: "import --dry-run",
    args: {
      source: optionalPositional(
        "A file or a postgres:// URL (default: what inter-agent-bus has for this project)",
      ),
      ...flags,
    },
    run: async (args, invocation) => (await import("./run.ts")).runImport(invocation, args, "current"),
  }),
  command({
    name: "hub import",
    group: "Machines",
    summary: "On the hub's machine, copy a bus into the one that the hub serves",
    example: "hub import bus.db --bind desk",
    args: { source: positional("A file or a postgres:// URL"), ...flags },
    run: async (args, invocation) => (await import("./run.ts")).runImport(invocation, args, "hosted"),
  }),
];
