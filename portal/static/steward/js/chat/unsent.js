/** What the server does not have yet, kept in this tab across a reload: one value for each thread. */
export class Unsent {
  constructor(kind, user) {
    this.prefix = `steward.${user}.${kind}.`;
  }

  get(threadId) {
    return JSON.parse(sessionStorage.getItem(this.prefix + threadId));
  }

  set(threadId, value) {
    if (value) sessionStorage.setItem(this.prefix + threadId, JSON.stringify(value));
    else sessionStorage.removeItem(this.prefix + threadId);
  }
}
