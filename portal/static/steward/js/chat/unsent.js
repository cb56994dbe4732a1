import { parseExact } from "../lib/json.js";

/** What the server does not have yet, kept in this tab across a reload: one value for each key. */
export class Unsent {
  constructor(kind, user) {
    this.prefix = `steward.${user}.${kind}.`;
  }

  get(key) {
    return parseExact(sessionStorage.getItem(this.prefix + key));
  }

  set(key, value) {
    if (value) sessionStorage.setItem(this.prefix + key, JSON.stringify(value));
    else sessionStorage.removeItem(this.prefix + key);
  }
}
