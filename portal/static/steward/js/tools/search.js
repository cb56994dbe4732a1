// The final consonants from U+11A8 on, and the compound vowels, as the keys that type them.
const FINALS =
  "ㄱ ㄲ ㄱㅅ ㄴ ㄴㅈ ㄴㅎ ㄷ ㄹ ㄹㄱ ㄹㅁ ㄹㅂ ㄹㅅ ㄹㅌ ㄹㅍ ㄹㅎ ㅁ ㅂ ㅂㅅ ㅅ ㅆ ㅇ ㅈ ㅊ ㅋ ㅌ ㅍ ㅎ".split(" ");
const VOWELS = { ㅘ: "ㅗㅏ", ㅙ: "ㅗㅐ", ㅚ: "ㅗㅣ", ㅝ: "ㅜㅓ", ㅞ: "ㅜㅔ", ㅟ: "ㅜㅣ", ㅢ: "ㅡㅣ" };
const KEYS = new Map([
  ...FINALS.map((keys, index) => [String.fromCharCode(0x11a8 + index), keys]),
  ...Object.entries(VOWELS).map(([vowel, keys]) => [vowel.normalize("NFKD"), keys]),
  ["_", " "],
]);

/** The tools that have every typed word: a name typed in full, then matches in a title or name, then the rest. */
export function searchTools(tools, typed) {
  const words = keystrokes(typed).split(/\s+/);
  const within = (...texts) => words.every((word) => keystrokes(texts.join(" ")).includes(word));
  return [
    ...new Set([
      ...tools.filter(({ name }) => name === typed.trim()),
      ...tools.filter(({ name, keywords }) => within(name, keywords)),
      ...tools.filter(({ name, keywords, description }) => within(name, keywords, description)),
    ]),
  ];
}

// Compared key by key, 테입 is the start of 테이블, so the list holds still while a syllable is being composed.
function keystrokes(text) {
  const letters = [...text.toLowerCase().normalize("NFKD")];
  return letters.map((letter) => KEYS.get(letter)?.normalize("NFKD") ?? letter).join("");
}
