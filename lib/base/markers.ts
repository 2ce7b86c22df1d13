// Markers such as `ERROR:`, as models write them: indented, emphasised or as a heading.

/** What follows the marker, if the line begins with it. */
export function markerOn(line: string, name: string): string | undefined {
  if (!line.includes(name)) return undefined;
  const marker = new RegExp(`^\\s*(?:#{1,6}\\s*)?[*_\`]{0,3}${name}[*_\`]{0,3}:[*_\`]{0,3}`).exec(line);
  return marker ? line.slice(marker[0].length).trim() : undefined;
}

/** The reason after `ERROR:`, if a result begins with that marker. */
export function failureIn(result: string): string | undefined {
  return markerOn(firstLine(result), "ERROR");
}

/** Whether a reviewer's text gives a verdict against the work anywhere: on a line, in a sentence or in JSON. */
export function hasObjection(review: string): boolean {
  return /verdict[ "'*_`]{0,5}:[\s"'*_`]*((request(ed)?|needs)[ _])?(changes|reject)/i.test(review);
}

const FAILURE =
  /\b(fail(ed|ure|ing)?|not ok|assert\w*|panic\w*|traceback|expected)\b|error\b|exception\b|[✖✗×●]/i;
const SUCCESS = /^\s*([✓✔√]|ok\b|pass|# subtest)/i;

/** Whether a line of a test's output seems to be about a failure. */
export function tellsOfFailure(line: string): boolean {
  return FAILURE.test(line) && !SUCCESS.test(line);
}

export function firstLine(text: string): string {
  return /^.*/.exec(text.trimStart())![0];
}
