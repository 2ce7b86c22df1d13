export { findNodeAtLocation, parse, parseTree, printParseErrorCode, visit } from "jsonc-parser";
