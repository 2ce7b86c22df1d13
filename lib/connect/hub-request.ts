// One HTTPS exchange with a hub.
import { type Agent, request } from "node:https";
import { BusError, messageOf, systemCode } from "../base/errors.ts";
import { type Envelope, KEEP_ALIVE, PROTOCOL, PROTOCOL_HEADER, protocolMismatch, TLS_NAME } from "./wire.ts";

const LONGEST_SILENCE = 3 * KEEP_ALIVE;
const LARGEST_UNVERIFIED_REPLY = 64 * 1024;

export interface HubRequest {
  url: string;
  path: string;
  /** Null accepts any certificate: only for fetching one whose fingerprint is then compared. */
  certificate: string | null;
  headers?: Record<string, string>;
  body?: string;
  /** Writes a body that is too large to hold, in place of `body`. */
  stream?(write: (text: string) => Promise<void>): Promise<void>;
  agent?: Agent;
  signal?: AbortSignal;
  silenceMs?: number;
  onAnswer?(): void;
}

/** Sends one request and returns the hub's answer. An error of the hub is thrown with its code and message. */
export async function askHub(asked: HubRequest): Promise<unknown> {
  const { status, protocol, text } = await exchange(asked).catch((error) => {
    throw explainFailure(error, asked.url);
  });
  if (protocol === undefined) {
    throw new BusError("storage", `${asked.url} is not an iab hub (HTTP ${status}). Check the address.`);
  }
  if (protocol !== PROTOCOL) throw protocolMismatch(protocol, PROTOCOL);
  let envelope: Envelope;
  try {
    envelope = JSON.parse(text);
  } catch {
    throw explainFailure(new Error("its reply was cut short"), asked.url);
  }
  if (envelope.error) throw new BusError(envelope.error.code, envelope.error.message);
  return envelope.value;
}

function exchange({ url, path, certificate, headers, body, stream, agent, signal, ...asked }: HubRequest) {
  return new Promise<{ status?: number; protocol?: string; text: string }>((resolve, reject) => {
    const outgoing = request(url + path, {
      method: body === undefined && !stream ? "GET" : "POST",
      agent: agent ?? false,
      servername: TLS_NAME,
      rejectUnauthorized: certificate !== null,
      ca: certificate ?? undefined,
      headers: {
        ...headers,
        [PROTOCOL_HEADER]: PROTOCOL,
        ...!stream && { "content-length": Buffer.byteLength(body ?? "") },
      },
    });
    const fail = (error: unknown) => {
      tidyUp();
      reject(error);
      // Otherwise Deno takes the connection for one that went stale, and sends the request again.
      outgoing.reusedSocket = false;
      outgoing.destroy();
    };
    const abandon = () => fail(new Error("the call was interrupted"));
    const giveUp = () => fail(new Error("it stayed silent"));
    // A large body may take longer than this to go out, so the hub gets a millisecond for every 100 bytes.
    const silence = setTimeout(giveUp, (asked.silenceMs ?? LONGEST_SILENCE) + (body?.length ?? 0) / 100);
    function tidyUp() {
      clearTimeout(silence);
      signal?.removeEventListener("abort", abandon);
    }
    signal?.addEventListener("abort", abandon);
    outgoing.on("error", fail).on("response", (incoming) => {
      asked.onAnswer?.();
      let text = "";
      incoming.setEncoding("utf8").on("error", fail).on("data", (chunk: string) => {
        silence.refresh();
        text += chunk;
        if (certificate === null && text.length > LARGEST_UNVERIFIED_REPLY) fail(new Error("it is no hub"));
      }).on("end", () => {
        tidyUp();
        resolve({
          status: incoming.statusCode,
          protocol: incoming.headers[PROTOCOL_HEADER]?.toString(),
          text,
        });
      });
    });
    if (!stream) return void outgoing.end(body);
    const write = (text: string) =>
      new Promise<void>((written, failed) => {
        silence.refresh();
        outgoing.once("close", failed).write(text, (error) => {
          outgoing.off("close", failed);
          error ? failed(error) : written();
        });
      });
    stream(write).then(() => outgoing.end(), fail);
  });
}

function explainFailure(error: unknown, url: string): BusError {
  const cause = messageOf(error) || systemCode(error);
  if (/certificate|CERT|SIGNATURE/.test(`${systemCode(error)} ${cause}`)) return anotherCertificate(url);
  const doubt = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UNREACH/.test(systemCode(error) ?? "")
    ? ""
    : " The call may have taken effect.";
  return new BusError(
    "unavailable",
    `the hub ${url} did not answer (${cause}).${doubt} Check that iab hub serve is running there.`,
  );
}

export function anotherCertificate(url: string): BusError {
  return new BusError(
    "forbidden",
    `${url} shows another certificate than the hub's, so no secret was sent to it. Check the address. ` +
      "If the hub was set up anew, run iab leave and join with a new code.",
  );
}
