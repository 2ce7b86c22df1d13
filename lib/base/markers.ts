// Markers such as `ERROR:`, as models write them: indented, emphasised or as a heading.

/** What follows the marker, if the line begins with it. */
export function markerOn(line: string, name: string): string | undefined {
  const marker = new RegExp(`^\\s*(?:#{1,6}\\s*)?[*_\`]{0,3}${name}[*_\`]{0,3}:[*_\`]{0,3}`).exec(line);
  return marker ? line.slice(marker[0].length).trim() : undefined;
}
