// An import into a hub. The member stages its sources and sends them as lines of JSON. The hub stages them again, and
// merges only once the last line has come.
import * as v from "valibot";
import { BusError, messageOf } from "../base/errors.ts";
import { MINUTE } from "../base/time.ts";
import type { Caller } from "../bus/caller.ts";
import { requireAdmin } from "../bus/machines/access.ts";
import { requirePaired } from "../bus/machines/machines.ts";
import { agentName } from "../bus/schemas.ts";
import { validate } from "../bus/validate.ts";
import { askHub } from "../connect/hub-request.ts";
import { bearer, IMPORT_ROUTE } from "../connect/wire.ts";
import type { Pairing } from "../project/pairing.ts";
import { MIGRATIONS } from "../store/schema.ts";
import type { Store } from "../store/store.ts";
import { type ImportReport, mergeInto, type MergeOptions } from "./merge.ts";
import { columnsIn, pagesOf, Staging, tablesIn } from "./staging.ts";

const line = v.variant("kind", [
  v.object({ kind: v.literal("source"), format: v.number() }),
  v.object({
    kind: v.literal("rows"),
    table: v.string(),
    columns: v.array(v.string()),
    rows: v.array(v.array(v.nullable(v.union([v.number(), v.string()])))),
  }),
  v.object({ kind: v.literal("end"), dryRun: v.boolean(), bind: v.optional(v.string()) }),
]);

type Line = v.InferOutput<typeof line>;

export async function uploadToHub(
  pairing: Pairing,
  stagings: Staging[],
  options: MergeOptions,
): Promise<ImportReport[]> {
  const { url, certificate, machine, credential } = pairing;
  const request = {
    url,
    certificate,
    path: IMPORT_ROUTE,
    headers: { authorization: bearer(machine, credential) },
  };
  const encode = (item: Line) => `${JSON.stringify(item)}\n`;
  // A hub closes the connection when it refuses a request, so that a sender who is still writing never sees why.
  await askHub({ ...request, body: encode({ kind: "end", dryRun: true }) });
  const reports = await askHub({
    ...request,
    silenceMs: 5 * MINUTE,
    async stream(write) {
      for (const staging of stagings) {
        await write(encode({ kind: "source", format: MIGRATIONS.length }));
        await staging.store.read(async (staged) => {
          for (const table of await tablesIn(staged)) {
            for await (const page of pagesOf(staged, table)) {
              await write(
                encode({
                  kind: "rows",
                  table,
                  columns: Object.keys(page[0]!),
                  rows: page.map(Object.values),
                }),
              );
            }
          }
        });
      }
      await write(encode({ kind: "end", ...options }));
    },
  }) as ImportReport[];
  return reports.map(({ copied, changes }, index) => ({
    copied,
    changes: [...stagings[index]!.changes, ...changes],
  }));
}

interface Upload {
  body: AsyncIterable<Buffer>;
  longestLine: number;
  /** Called when the whole body has been read. */
  onReceived(): void;
}

export async function receiveImport(store: Store, caller: Caller, upload: Upload): Promise<ImportReport[]> {
  requireAdmin(caller, "import");
  const stagings: Staging[] = [];
  try {
    let [options, failure]: [MergeOptions?, unknown?] = [];
    // After a failure the rest is still read, so that the sender gets the reason.
    for await (const text of linesOf(upload)) {
      try {
        if (!failure) options = await stageLine(validate(line, JSON.parse(text)), stagings);
      } catch (error) {
        failure = error instanceof BusError
          ? error
          : refusal(`it holds a row that cannot be stored (${messageOf(error)})`);
      }
    }
    if (failure || !options) throw failure ?? refusal("it did not arrive whole");
    upload.onReceived();
    return await mergeInto(store, stagings, options, (target) => requirePaired(target, caller));
  } finally {
    for (const staging of stagings) await staging.store.close();
  }
}

async function stageLine(item: Line, stagings: Staging[]): Promise<MergeOptions | undefined> {
  if (item.kind === "end") return item;
  if (item.kind === "source") {
    if (item.format !== MIGRATIONS.length) {
      throw refusal("this machine's iab has another format than the hub's");
    }
    stagings.push(new Staging());
  }
  const staging = stagings.at(-1)!;
  await staging.store.write(async (staged) => {
    if (item.kind === "source") return staging.migrate(staged, 0);
    // These names go into SQL, so only the schema's own are taken.
    const known = (await tablesIn(staged)).includes(item.table) ? await columnsIn(staged, item.table) : [];
    if (known.length === 0 || !item.columns.every((column) => known.some(({ name }) => name === column))) {
      throw refusal("it has a table or a column that the hub does not know");
    }
    const add = staging.adder(staged, item.table, item.columns);
    for (const row of item.rows) {
      // Other machines make folder names of these.
      if (item.table === "agents") validate(agentName, row[item.columns.indexOf("name")]);
      await add(row);
    }
  });
}

async function* linesOf({ body, longestLine }: Upload): AsyncGenerator<string> {
  let [parts, size]: [Buffer[], number] = [[], 0];
  try {
    for await (let chunk of body) {
      for (let end; (end = chunk.indexOf("\n")) >= 0; chunk = chunk.subarray(end + 1)) {
        yield Buffer.concat([...parts, chunk.subarray(0, end)]).toString();
        [parts, size] = [[], 0];
      }
      parts.push(chunk);
      if ((size += chunk.length) > longestLine) throw refusal(`a row is over ${longestLine} bytes`);
    }
  } catch (error) {
    throw error instanceof BusError ? error : refusal("it did not arrive whole");
  }
}

function refusal(cause: string): BusError {
  return new BusError(
    "invalid",
    `the hub refused the import: ${cause}. Nothing was imported. On the hub itself, use: iab hub import`,
  );
}
