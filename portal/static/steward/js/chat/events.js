// How each websocket event changes a turn.
const CHANGES = {
  tool_call: ({ steps }, { call, tool, arguments: given }) => ({
    steps: [...steps.filter((step) => step.call !== call), { call, tool, arguments: given, ok: null }],
  }),
  tool_result: ({ steps }, { call, ok, error }) => ({
    steps: steps.map((step) => (step.call === call ? { ...step, ok, error } : step)),
  }),
  result: ({ results }, { result }) => ({ results: [...results, result] }),
  text: (turn, { text }) => ({ text: turn.text + text }),
  reset: (_, { text }) => ({ text }),
  confirmed: () => ({ status: "running", actions: [] }),
  done: (_, { turn }) => turn,
  error: (_, { message }) => ({ status: "failed", text: message, actions: [] }),
};

export function applyEvent(turn, event) {
  return { ...turn, ...CHANGES[event.type]?.(turn, event) };
}

/** A turn that has been asked, and has nothing to show yet. */
export function newTurn({ message, tool, arguments: given, query }) {
  const asked = tool ? { message: `/${tool}`, command: { tool, arguments: given } } : { message, command: null };
  if (query) asked.command = { tool: "query_metric", arguments: query, built: true };
  const empty = { steps: [], actions: [], results: [], caveats: [], citations: [], suggestions: [] };
  return { ...asked, status: "running", text: "", ...empty };
}
