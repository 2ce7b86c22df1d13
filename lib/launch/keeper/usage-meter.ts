// Reads what a run cost from its client's JSON output.
import * as v from "valibot";

const MAX_LINE_BYTES = 4 * 1024 * 1024;
const MARKER = /total_cost_usd|step_finish|turn\.completed|"stats"/;
const ONE_LINE = /^[{[].*[}\]]/gm;
/** The first or last line of a pretty-printed document. */
const DOCUMENT_EDGE = /^[{}[\]]$/gm;
const NEWLINE = 10;

const amount = v.pipe(v.number(), v.minValue(0), v.maxValue(1e9));
const count = v.optional(v.pipe(v.number(), v.minValue(0), v.maxValue(1e12)), 0);

const claudeResult = v.object({
  total_cost_usd: amount,
  usage: v.optional(v.object({
    input_tokens: count,
    output_tokens: count,
    cache_creation_input_tokens: count,
    cache_read_input_tokens: count,
  })),
});
const openCodeStep = v.object({
  type: v.literal("step_finish"),
  part: v.object({
    cost: v.optional(amount),
    tokens: v.optional(v.object({
      input: count,
      output: count,
      reasoning: count,
      cache: v.optional(v.object({ read: count, write: count }), {}),
    })),
  }),
});
const codexTurn = v.object({
  type: v.literal("turn.completed"),
  usage: v.object({ input_tokens: count, output_tokens: count }),
});
const geminiStats = v.object({
  stats: v.union([
    v.object({ total_tokens: v.pipe(v.number(), v.minValue(0), v.maxValue(1e12)) }),
    v.object({ models: v.record(v.string(), v.object({ tokens: v.object({ total: count }) })) }),
  ]),
});

/** What is not reported stays undefined: an unknown cost is not zero. */
export interface Usage {
  cost_usd?: number;
  tokens?: number;
}

export class UsageMeter {
  readonly #usage: Usage = {};
  /** An unfinished line. */
  readonly #pending = Buffer.allocUnsafe(MAX_LINE_BYTES);
  #length = 0;
  /** An unfinished pretty-printed document. */
  #document: string | undefined;

  add(chunk: Buffer): void {
    if (this.#length + chunk.length > MAX_LINE_BYTES) this.#length = 0;
    this.#length += chunk.copy(this.#pending, this.#length);
    if (!chunk.includes(NEWLINE)) return;
    const end = this.#length - chunk.length + chunk.lastIndexOf(NEWLINE) + 1;
    this.#read(this.#pending.toString("utf8", 0, end));
    this.#pending.copyWithin(0, end, this.#length);
    this.#length -= end;
  }

  finish(): Usage {
    this.#read(`${this.#pending.toString("utf8", 0, this.#length)}\n`);
    const { cost_usd, tokens } = this.#usage;
    return { cost_usd: cost_usd && Math.min(cost_usd, 1e9), tokens: tokens && Math.round(tokens) };
  }

  /** Lines are read as they come, so that a flood never piles up in memory. */
  #read(lines: string): void {
    if (MARKER.test(lines)) lines.match(ONE_LINE)?.forEach((json) => this.#countAll(json));
    let from = 0;
    for (const { 0: line, index } of lines.matchAll(DOCUMENT_EDGE)) {
      if (/[{[]/.test(line)) [this.#document, from] = ["", index];
      else if (this.#document !== undefined) {
        this.#countAll(this.#document + lines.slice(from, index + line.length));
        this.#document = undefined;
      }
    }
    if (this.#document === undefined) return;
    this.#document = this.#document.length > MAX_LINE_BYTES ? undefined : this.#document + lines.slice(from);
  }

  #countAll(json: string): void {
    if (MARKER.test(json)) parsed(json).forEach((report) => this.#count(report));
  }

  #count(report: unknown): void {
    const usage = this.#usage;
    const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);
    const add = (key: keyof Usage, ...numbers: number[]) => usage[key] = sum([usage[key] ?? 0, ...numbers]);
    const [claude, openCode, codex, gemini] = [
      v.safeParse(claudeResult, report),
      v.safeParse(openCodeStep, report),
      v.safeParse(codexTurn, report),
      v.safeParse(geminiStats, report),
    ];
    if (claude.success) {
      // Its figure is the session's total so far, not a step's.
      usage.cost_usd = claude.output.total_cost_usd;
      usage.tokens = claude.output.usage && sum(Object.values(claude.output.usage));
    } else if (openCode.success) {
      const { cost, tokens } = openCode.output.part;
      if (cost !== undefined) add("cost_usd", cost);
      if (tokens) {
        add("tokens", tokens.input, tokens.output, tokens.reasoning, tokens.cache.read, tokens.cache.write);
      }
    } else if (codex.success) add("tokens", ...Object.values(codex.output.usage));
    else if (gemini.success) {
      const { stats } = gemini.output;
      usage.tokens = "models" in stats
        ? sum(Object.values(stats.models).map((model) => model.tokens.total))
        : stats.total_tokens;
    }
  }
}

function parsed(json: string): unknown[] {
  try {
    return [JSON.parse(json)].flat();
  } catch {
    return [];
  }
}
