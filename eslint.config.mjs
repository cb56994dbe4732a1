import js from "@eslint/js";
import globals from "globals";

import exempt from "./tsconfig.exempt.json" with { type: "json" };

export default [
  { ignores: [".*/", "dist/", ...exempt.include, ...exempt.files] },
  js.configs.recommended,
  { languageOptions: { globals: globals.browser } },
];
