import { ALSO_UNFIT, HANDED_OVER, unfitness } from "./lib/runtime/capability.ts";

async function start(): Promise<number> {
  // The shim's compile cache is for iab alone, not for the agents and commands that it starts.
  if (process.env.IAB_OWN_COMPILE_CACHE) delete process.env.NODE_COMPILE_CACHE;
  delete process.env.IAB_OWN_COMPILE_CACHE;
  const handedOver = process.env[HANDED_OVER];
  delete process.env[HANDED_OVER];
  // The name under which inter-agent-bus is registered in MCP clients.
  if (!handedOver && /(^|[\\/])iab-server(\.\w+)?$/.test(process.argv[1] ?? "")) {
    process.argv.splice(2, 0, "mcp");
  }
  const unfit = unfitness();
  if (unfit) return handedOver ? ALSO_UNFIT : (await import("./lib/runtime/hand-over.ts")).handOver(unfit);
  if (process.platform === "win32") (await import("./lib/runner/windows-shim.ts")).actAsShim();
  const [, starter, program] = /^(\d+) (.*)$/s.exec(handedOver ?? "") ?? [];
  if (starter) await endWith(Number(starter));
  return (await import("./lib/cli/main.ts")).main(process.argv.slice(2), program);
}

/** Whoever kills the process that handed over means this one, and SIGKILL cannot be passed on. */
async function endWith(pid: number): Promise<void> {
  const { processExists } = await import("./lib/runtime/process-exists.ts");
  setInterval(() => processExists(pid) || process.kill(process.pid, "SIGTERM"), 1000).unref();
}

// `process.exit()` waits for Node's compiler threads, and hangs for ever if one of them waits for a garbage
// collection (nodejs/node#54918). An ordinary end does not. Only a process that still has something open is made to
// exit, once those threads have had time to finish.
start().then((exitCode) => {
  process.exitCode = exitCode;
  setTimeout(() => process.exit(), 20).unref();
});
