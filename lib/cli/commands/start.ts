import { command, durationOption, numberOption, option, toggle } from "../command.ts";
import { warn } from "../output.ts";

export const startCommands = [
  command({
    name: "demo",
    group: "Get started",
    summary: "Watch scripted agents work through a plan, in a temporary folder",
    example: "demo",
    args: { ui: toggle("Watch it in a browser, at a slower pace") },
    async run({ ui }, invocation) {
      const audience = ui ? (await import("../demo/audience.ts")).pageAudience() : undefined;
      await (await import("../demo/demo.ts")).runDemo(invocation, audience);
    },
  }),
  command({
    name: "demo-agent",
    summary: "One of the demo's scripted agents",
    example: "demo-agent",
    args: { "thinking-ms": numberOption("MS", "How long a task takes") },
    run: async (args) => (await import("../demo/scripted-agent.ts")).playAgent(args["thinking-ms"]),
  }),
  command({
    name: "mcp",
    group: "Get started",
    summary: "Serve the bus's tools to an MCP client",
    example: "claude mcp add iab -- {iab} mcp",
    args: {
      agent: option("NAME", "The identity, unless IAB_AGENT_NAME is set"),
      "max-wait": durationOption("The longest a tool may block; by default just under the client's limit"),
    },
    async run(args, invocation) {
      invocation.errorsGoAside = true;
      const { serveMcp } = await import("../../mcp/server.ts");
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
