// A manifest such as package.json names both dependencies, which belong to the code, and settings of the tests.
import { basename } from "node:path";
import { isDeepStrictEqual } from "node:util";

/** Gives the text `into` with the test settings that the text `from` has. */
type Transplant = (from: string, into: string) => string | Promise<string>;

const JSON_KEYS = ["scripts", "tasks", "test", "jest", "mocha", "ava", "tap", "c8", "nyc"];
const PYTHON_TOOLS = ["pytest", "tox", "coverage", "poe"];
const INI_SECTIONS = /^\[(tool:pytest|tox:|testenv|coverage:).*\n?(^(?!\[).*\n?)*/gm;
const SWITCH =
  /^.*(skip|exclude|ignoreFailures|FailureIgnore|enabled|onlyIf|(test|tests|harness) *= *false).*$/gim;

const json: Transplant = async (from, into) => {
  const { parse } = await import("jsonc-parser");
  const target = parse(into);
  return copyKeys(JSON_KEYS, parse(from), target) ? JSON.stringify(target, null, 2) : into;
};

const pyproject: Transplant = async (from, into) => {
  const { parse, stringify } = await import("smol-toml");
  const target = parse(into);
  return copyKeys(PYTHON_TOOLS, parse(from).tool as object, (target.tool ??= {}) as object)
    ? stringify(target)
    : into;
};

const ini: Transplant = (from, into) => {
  const [wanted, present] = [from, into].map((text) => text.match(INI_SECTIONS)?.join("") ?? "");
  return wanted === present ? into : `${into.replace(INI_SECTIONS, "")}\n${wanted}`;
};

/** These cannot be taken apart, so the whole file counts as soon as a line that could turn tests off differs. */
const whole: Transplant = (from, into) =>
  isDeepStrictEqual(from.match(SWITCH), into.match(SWITCH)) ? into : from;

const TRANSPLANTS: [name: RegExp, Transplant][] = [
  [/^(package|composer|deno)\.jsonc?$/, json],
  [/^pyproject\.toml$/, pyproject],
  [/^setup\.cfg$/, ini],
  [/^(pom\.xml|build\.gradle(\.kts)?|Cargo\.toml)$/, whole],
];

export function transplantFor(path: string): Transplant | undefined {
  return TRANSPLANTS.find(([name]) => name.test(basename(path)))?.[1];
}

/** Says whether that changed anything. */
function copyKeys(keys: string[], from: object = {}, into: object = {}): boolean {
  const differing = keys.filter((key) => !isDeepStrictEqual(Reflect.get(from, key), Reflect.get(into, key)));
  for (const key of differing) Reflect.set(into, key, Reflect.get(from, key));
  return differing.length > 0;
}
