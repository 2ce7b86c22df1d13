// The calls that block until something happens. They hold no transaction meanwhile.
export { waitEvents, waitResult, waitSignal, waitSignals } from "./waits.ts";
