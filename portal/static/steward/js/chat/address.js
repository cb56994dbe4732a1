/** The page context in a query string such as ?page=catalog&table=orders, or null if it has none. */
export function contextIn(search) {
  const { thread, ...context } = Object.fromEntries(new URLSearchParams(search));
  if (!context.page) return null;
  // An engine may quote the whole query in its error, and the server takes a long `sql` only.
  if (context.error) context.error = [...context.error].slice(0, 2000).join("");
  return context;
}
