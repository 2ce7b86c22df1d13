// A model on loopback that speaks the clients' four protocols. `decide` gets the conversation and answers
// with `{ tool, input }`, `{ text }`, an HTTP error as `{ status, headers, body }`, raw `{ events }`, or `{ away }`.
import { createServer } from "node:http";

const textOf = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");
let calls = 0;

const anthropic = {
  path: /\/v1\/messages(\?|$)/,
  read({ messages, tools = [] }) {
    const parts = messages.filter(({ role }) => role !== "assistant")
      .flatMap(({ content }) => typeof content === "string" ? [{ text: content }] : content);
    return {
      said: textOf(parts),
      results: parts.filter(({ type }) => type === "tool_result").map(({ content }) => textOf(content)),
      tools: tools.map(({ name }) => name),
    };
  },
  answer: ({ tool, input, text }, { model }, cached) => [
    {
      type: "message_start",
      message: {
        id: `msg_${++calls}`,
        type: "message",
        role: "assistant",
        model,
        content: [],
        usage: { input_tokens: 1000, output_tokens: 1, ...cached },
      },
    },
    {
      type: "content_block_start",
      index: 0,
      content_block: tool
        ? { type: "tool_use", id: `toolu_${calls}`, name: tool, input: {} }
        : { type: "text", text: "" },
    },
    {
      type: "content_block_delta",
      index: 0,
      delta: tool
        ? { type: "input_json_delta", partial_json: JSON.stringify(input) }
        : { type: "text_delta", text },
    },
    { type: "content_block_stop", index: 0 },
    {
      type: "message_delta",
      delta: { stop_reason: tool ? "tool_use" : "end_turn" },
      usage: { output_tokens: 50 },
    },
    { type: "message_stop" },
  ],
};

const responses = {
  path: /\/v1\/responses/,
  read: ({ input, tools = [] }) => ({
    said: input.filter(({ role }) => role && role !== "assistant").map(({ content }) => textOf(content)).join(
      "\n",
    ),
    results: input.filter(({ type }) => type === "function_call_output").map(({ output }) => textOf(output)),
    tools: tools.flatMap(({ name, tools }) => tools?.map((tool) => `${name}.${tool.name}`) ?? [name ?? ""]),
  }),
  answer({ tool, input, text }) {
    const [name, namespace] = tool?.split(".").reverse() ?? [];
    const id = `resp_${++calls}`;
    const item = tool
      ? { type: "function_call", call_id: `call_${calls}`, name, namespace, arguments: JSON.stringify(input) }
      : { type: "message", role: "assistant", id: `msg_${calls}`, content: [{ type: "output_text", text }] };
    return [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      {
        type: "response.completed",
        response: { id, usage: { input_tokens: 1000, output_tokens: 50, total_tokens: 1050 } },
      },
    ];
  },
};

const gemini = {
  path: /:streamGenerateContent/,
  read({ contents, tools = [] }) {
    const parts = contents.filter(({ role }) => role === "user").flatMap(({ parts }) => parts);
    return {
      said: textOf(parts),
      results: parts.filter((part) => part.functionResponse)
        .map(({ functionResponse: { response } }) => response.output ?? JSON.stringify(response)),
      tools: tools.flatMap((tool) => tool.functionDeclarations ?? []).map(({ name }) => name),
    };
  },
  answer: ({ tool, input, text }) => [{
    candidates: [{
      content: { role: "model", parts: [tool ? { functionCall: { name: tool, args: input } } : { text }] },
      finishReason: "STOP",
    }],
    usageMetadata: { promptTokenCount: 1000, candidatesTokenCount: 50, totalTokenCount: 1050 },
  }],
};

const chat = {
  path: /\/v1\/chat\/completions/,
  read: ({ messages, tools = [] }) => ({
    said: messages.filter(({ role }) => role === "user" || role === "system")
      .map(({ content }) => textOf(content)).join("\n"),
    results: messages.filter(({ role }) => role === "tool").map(({ content }) => textOf(content)),
    tools: tools.map((tool) => tool.function.name),
  }),
  answer({ tool, input, text }) {
    const call = { name: tool, arguments: JSON.stringify(input) };
    const delta = tool
      ? { tool_calls: [{ index: 0, id: `call_${++calls}`, type: "function", function: call }] }
      : { content: text };
    return [
      { choices: [{ index: 0, delta: { role: "assistant", ...delta } }] },
      {
        choices: [{ index: 0, delta: {}, finish_reason: tool ? "tool_calls" : "stop" }],
        usage: { prompt_tokens: 1000, completion_tokens: 50, total_tokens: 1050 },
      },
      "[DONE]",
    ];
  },
};

/** `model.play(script)` follows a generator, which yields each step and gets that tool's result back. */
export async function startModel(t) {
  const model = { url: "", conversations: [], faults: [], decide: (_conversation) => ({ text: "Idle." }) };
  // An error lasts, also for the calls by which a client shortens its conversation.
  let refusal;
  const server = createServer(async (request, response) => {
    const chunks = await Array.fromAsync(request);
    const protocol = [anthropic, responses, gemini, chat].find(({ path }) => path.test(request.url));
    if (!protocol) return response.writeHead(404).end("{}");
    const body = JSON.parse(Buffer.concat(chunks).toString());
    const conversation = { ...protocol.read(body), raw: JSON.stringify(body) };
    let step = refusal ?? { text: "A side call." };
    try {
      if (conversation.tools.length > 0 && !refusal) {
        model.conversations.push(conversation);
        step = await model.decide(conversation);
      }
    } catch (error) {
      model.faults.push(error);
    }
    if (step.away) return model.goAway();
    if (step.status || step.events) refusal = step;
    if (step.status) {
      const headers = { "content-type": "application/json", ...step.headers };
      return response.writeHead(step.status, headers).end(JSON.stringify(step.body));
    }
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of step.events ?? protocol.answer(step, body, model.cached)) {
      const data = typeof event === "string" ? event : JSON.stringify(event);
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${data}\n\n`);
    }
    response.end();
  });
  let port = 0;
  model.comeBack = () => new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  model.goAway = () => {
    server.close();
    server.closeAllConnections();
  };
  await model.comeBack();
  t.defer(model.goAway);
  port = server.address().port;
  model.url = `http://127.0.0.1:${port}`;
  // Replayed from the start for each request, so that one which the client repeats gets the same answer.
  model.play = (script) =>
    model.decide = (conversation) => {
      const steps = script(conversation);
      return conversation.results.reduce((_, result) => steps.next(result), steps.next()).value;
    };
  return model;
}
