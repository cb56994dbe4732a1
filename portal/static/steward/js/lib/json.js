/**
 * Parse JSON without changing any number. One that JavaScript would print differently, such as 9007199254740993,
 * becomes a raw JSON value, which JSON.stringify writes back digit for digit.
 */
export function parseExact(text) {
  return JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && String(value) !== source ? JSON.rawJSON(source) : value,
  );
}
