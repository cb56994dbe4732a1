// The quality page: follows a run.

const RELOAD_MS = 2500;

// Not while the assistant's panel or a field is in use, which a reload would disturb.
if (document.querySelector("[data-running]")) {
  setInterval(() => document.activeElement === document.body && location.reload(), RELOAD_MS);
}
