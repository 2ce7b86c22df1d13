import { harnessOf } from "../../../base/names.ts";
import { parseCapabilities } from "../../../bus/schemas.ts";
import { describeEdits } from "../../../bus/wording/guards.ts";
import { firstSet, resolvePath } from "../../../project/folders.ts";
import * as lines from "../../../status/wording/lines.ts";
import { warn } from "../../output.ts";
import { command, durationOption, option, optionalPositional, positional } from "../../parse/command.ts";

const model = option("MODEL", "The model behind it, for model: scopes");

export const commands = [
  command({
    name: "whoami",
    group: "Agents",
    summary: "Show your identity, roster and bus",
    example: "whoami",
    args: {},
    run: async (_args, invocation) => (await invocation.session({ roster: "sound", create: false })).whoami(),
  }),
  command({
    name: "register",
    group: "Agents",
    summary: "Add an agent to the bus, or update it",
    example: 'register claude@shop -d "Works on the shop" --cwd ~/code/shop',
    args: {
      name: positional("harness or harness@workspace"),
      description: option("TEXT", "What it is for", "d"),
      cwd: option("DIR", "The folder that it is launched in"),
      model,
    },
    async run(args, invocation) {
      const { bus, model, identity, surroundings: { cwd, env } } = await invocation.session({
        roster: "sound",
      });
      // The variable describes the caller, who may be registering someone else.
      if (harnessOf(identity.name ?? args.name) === harnessOf(args.name)) args.model ??= model;
      return lines.registered(
        await bus.call("register", { ...args, cwd: args.cwd && resolvePath(args.cwd, cwd, env) }),
      );
    },
  }),
  command({
    name: "rename",
    group: "Agents",
    summary: "Give an agent another name, with its tasks, messages and history",
    example: "rename claude claude@shop",
    args: { old: positional("The agent"), new: positional("A name that no agent has") },
    run: async (args, { call }) => lines.renamed(await call("rename", { agent: args.old, to: args.new })),
  }),
  command({
    name: "heartbeat",
    group: "Agents",
    summary: "Say that an agent is alive",
    example: "heartbeat kimi --ttl 5m",
    args: {
      agent: positional("Who is alive"),
      ttl: durationOption("For how long (default 120 s)"),
      capabilities: option("JSON", "What it can do"),
      model,
    },
    run: ({ agent, ttl, capabilities, model }, { call, surroundings }) =>
      call("heartbeat", {
        agent,
        model: model ?? firstSet(surroundings.env, "IAB_MODEL")?.value,
        ttl_seconds: ttl,
        capabilities: capabilities === undefined ? undefined : parseCapabilities(capabilities),
      }),
  }),
  command({
    name: "accept",
    group: "Upkeep",
    summary: "Put into force the roster edits that wait for you",
    example: "accept",
    args: { agent: optionalPositional("Also drop the cap that another roster set for this entry") },
    async run(args, invocation) {
      const { bus } = await invocation.session({ roster: "sound" });
      const { accepted, taken_over, not_copied } = await bus.call("acceptRoster", args);
      if (not_copied.length > 0) warn(`the bus keeps its own cap and fallback for ${not_copied.join(", ")}.`);
      return `OK: ${accepted.length > 0 ? `accepted ${describeEdits(accepted)}` : "no edit was waiting"}.` +
        (taken_over ? ` ${taken_over} now goes by this roster's cap alone.` : "");
    },
  }),
  command({
    name: "adopt",
    group: "Upkeep",
    summary: "Take back the bus of a project whose folder was renamed",
    example: "adopt ~/code/old-name",
    args: { folder: positional("The path that the project's folder had") },
    run: async ({ folder }, invocation) => (await import("./adopt.ts")).runAdopt(invocation, folder),
  }),
  command({
    name: "mcp",
    group: "Agents",
    summary: "Serve the bus's tools to an MCP client",
    example: "claude mcp add iab -- {iab} mcp",
    args: {
      agent: option("NAME", "The identity, unless IAB_AGENT_NAME is set"),
      "max-wait": durationOption("The longest a tool may block; by default just under the client's limit"),
    },
    async run(args, invocation) {
      invocation.errorsToStderr = true;
      const { serveMcp } = await import("../../../mcp/server.ts");
      const stop = invocation.signal("SIGINT", "SIGTERM");
      await serveMcp(invocation.surroundings, {
        agent: args.agent,
        maxWaitSeconds: args["max-wait"],
        stop,
        warn,
      });
    },
  }),
];
