import { busWith } from "../big-bus.ts";
import { interleaved, ms, row, timed } from "../figures.ts";
import { outputOf } from "../rig.ts";

export async function views({ rig, runtime, shared }) {
  const buses = [
    await busWith(shared, runtime, 1000, "done"),
    await busWith(shared, runtime, 1e6, "done"),
  ];
  const compare = async (what, rounds, work) => {
    const { small, big } = await interleaved(rounds, {
      small: () => timed(() => work(0)),
      big: () => timed(() => work(1)),
    });
    return row(`${what} with 1,000,000 settled tasks`, {
      ours: ms(big),
      baseline: `with 1,000: ${ms(small)}`,
      figure: big / small,
      must: 1.5,
    });
  };
  const rows = [];
  for (const command of ["status", "state", "tasks"]) {
    rows.push(
      await compare(
        `\`iab ${command}\``,
        5,
        (n) => outputOf(rig.iab(runtime, [command, "--db", buses[n]])),
      ),
    );
  }
  const pages = await Promise.all(
    buses.map((db) => rig.serve(runtime, ["ui", "--db", db], /http:\S+/)),
  );
  rows.push(
    await compare(
      "The page's first load",
      21,
      (n) => firstLoad(pages[n].match[0]),
    ),
  );
  return rows;
}

/** What a browser asks for until it can draw: the page, its files and the first update. */
async function firstLoad(url) {
  const get = async (path) => {
    const response = await fetch(new URL(path, url));
    if (!response.ok) throw new Error(`${path}: HTTP ${response.status}`);
    return response;
  };
  const page = await (await get("")).text();
  const files = [...page.matchAll(/(?:src|href)="([\w-]+\.\w+)"/g)];
  await Promise.all(files.map(async ([, path]) => (await get(path)).text()));
  let update = "";
  for await (
    const text of (await get("updates")).body.pipeThrough(
      new TextDecoderStream(),
    )
  ) {
    if ((update += text).includes("\n\n")) break;
  }
  if (!update.includes('"overview"')) {
    throw new Error(`the page got no overview: ${update}`);
  }
}
