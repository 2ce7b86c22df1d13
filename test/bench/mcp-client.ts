// The least that speaks MCP, so that the client's own work stays out of what is measured.
export class ServerGone extends Error {}

export class McpClient {
  #pending = new Map();
  #lastId = 0;
  #gone;

  constructor(rig, runtime, env) {
    const onLine = (line) => {
      // A server that is killed may leave half a line.
      if (!line.endsWith("}")) return;
      const { id, result, error } = JSON.parse(line);
      if (error) this.#pending.get(id)?.reject(new Error(error.message));
      else this.#pending.get(id)?.resolve(result);
      this.#pending.delete(id);
    };
    this.server = rig.iab(runtime, ["mcp", "--max-wait", "3600"], {
      env,
      onLine,
    });
    this.server.done.then(({ stderr }) => {
      this.#gone = new ServerGone(`the MCP server ended: ${stderr}`);
      for (const { reject } of this.#pending.values()) reject(this.#gone);
    });
  }

  get isBusy() {
    return this.#pending.size > 0;
  }

  async initialize() {
    const clientInfo = { name: "rig", version: "1" };
    await this.request("initialize", {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo,
    });
    this.#send({ method: "notifications/initialized" });
    return this;
  }

  request(method, params = {}) {
    return new Promise((resolve, reject) => {
      if (this.#gone) return reject(this.#gone);
      this.#pending.set(++this.#lastId, { resolve, reject });
      this.#send({ id: this.#lastId, method, params });
    });
  }

  /** The reply's text, which starts with ERROR: if the call was refused. */
  async call(name, args) {
    return (await this.request("tools/call", { name, arguments: args }))
      .content[0].text;
  }

  async ok(name, args) {
    const text = await this.call(name, args);
    if (text.startsWith("ERROR:")) throw new Error(`${name}: ${text}`);
    return text;
  }

  #send(message) {
    this.server.child.stdin.write(
      `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`,
    );
  }
}
