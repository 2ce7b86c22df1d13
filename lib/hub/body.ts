import type { IncomingMessage } from "node:http";
import { BusError } from "../base/errors.ts";
import { JsonShape, MAX_DEPTH } from "../base/nesting.ts";
import { SECOND } from "../base/time.ts";

/** Leaves room for the call around the deepest value. */
const MAX_BODY_DEPTH = 2 * MAX_DEPTH;
const MAX_BODY_VALUES = 500_000;

export interface BodyLimits {
  bodyBytes: number;
  bodyMs: number;
}

export function readJson(request: IncomingMessage, { bodyBytes, bodyMs }: BodyLimits): Promise<unknown> {
  // The parser hands over no more than the declared length, so checking that is enough.
  if (!(Number(request.headers["content-length"]) <= bodyBytes)) {
    throw new BusError("invalid", `a request needs a Content-Length, of at most ${bodyBytes} bytes.`);
  }
  let timer: ReturnType<typeof setTimeout>;
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    const shape = new JsonShape();
    const incomplete = () =>
      reject(
        new BusError("unavailable", `the request did not arrive whole in ${bodyMs / SECOND} s. Repeat it.`),
      );
    timer = setTimeout(incomplete, bodyMs);
    if (request.destroyed) return incomplete();
    request.on("error", incomplete).on("data", (chunk: Buffer) => {
      // The rest of a refused body is read and dropped: a sender that is cut off never sees the reason.
      if (excessOf(shape)) return;
      shape.add(chunk.toString("latin1"));
      chunks.push(chunk);
    }).on("end", () => {
      const excess = excessOf(shape);
      if (excess) return reject(new BusError("invalid", `the request's body ${excess}. Send less.`));
      try {
        resolve(JSON.parse(Buffer.concat(chunks.splice(0)).toString()));
      } catch {
        reject(new BusError("invalid", "the request's body is not JSON."));
      }
    });
  }).finally(() => clearTimeout(timer));
}

function excessOf({ deepest, values }: JsonShape): string | undefined {
  if (deepest > MAX_BODY_DEPTH) return `is nested over ${MAX_BODY_DEPTH} levels deep`;
  return values > MAX_BODY_VALUES ? `has over ${MAX_BODY_VALUES} values` : undefined;
}
