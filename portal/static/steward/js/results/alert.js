/**
 * The form that makes an alert from a result. Only a result that came from metrics has one.
 * @param {{query?: {metric?: unknown, list?: unknown} | null} | null | undefined} result
 * @returns {string} its address, or ""
 */
export function alertAddress(result) {
  const query = result?.query;
  if (!query?.metric || query.list) return "";
  return `/notifications/alerts/new?${new URLSearchParams({ query: JSON.stringify(query) })}`;
}
