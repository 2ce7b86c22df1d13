export { renderUsage } from "citty";
