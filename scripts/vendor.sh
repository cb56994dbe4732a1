#!/bin/sh
# Copies the browser libraries pinned in package.json, with their licences. Run it as `npm run vendor`.
set -eu
to=portal/static/steward/vendor
bundle() { esbuild --bundle --minify --format=esm --legal-comments=none "$@"; }

grep -v '^//# sourceMappingURL' node_modules/markdown-it/dist/browser/markdown-it.esm.min.mjs >$to/markdown-it.js
bundle markdown-it-cjk-friendly --outfile=$to/markdown-it-cjk-friendly.js
bundle @dagrejs/dagre --outfile=$to/dagre.js
bundle --outfile=$to/codemirror.js <<'JS'
export { acceptCompletion, autocompletion, closeBrackets, closeBracketsKeymap, closeCompletion, completionKeymap, selectedCompletion, selectedCompletionIndex } from "@codemirror/autocomplete";
export { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
export { keywordCompletionSource, MySQL, PLSQL, PostgreSQL, SQLDialect, SQLite, StandardSQL } from "@codemirror/lang-sql";
export { bracketMatching, indentOnInput, syntaxHighlighting, syntaxTree } from "@codemirror/language";
export { highlightSelectionMatches, searchKeymap } from "@codemirror/search";
export { Compartment, EditorState } from "@codemirror/state";
export { drawSelection, EditorView, highlightActiveLineGutter, keymap, lineNumbers, placeholder } from "@codemirror/view";
export { classHighlighter } from "@lezer/highlight";
JS
echo 'export { GridStack } from "gridstack";' | bundle --outfile=$to/gridstack.js
cp node_modules/gridstack/dist/gridstack.min.css $to/gridstack.css
bundle --outfile=$to/vega.js <<'JS'
export { parse, View } from "vega";
export { expressionInterpreter } from "vega-interpreter";
JS

# The font of the charts that the server draws. Its package is too large to install for one file.
fonts=governance/charts/fonts
packed=$(npm pack --silent "pretendard@$npm_package_config_pretendard")
tar -xzOf "$packed" package/dist/public/static/Pretendard-Regular.otf >$fonts/Pretendard-Regular.otf
tar -xzOf "$packed" package/dist/LICENSE.txt >$fonts/LICENSE.txt
rm "$packed"

# The libraries, and the packages that are bundled into them.
for name in markdown-it entities linkify-it mdurl punycode.js uc.micro markdown-it-cjk-friendly get-east-asian-width \
    $(cd node_modules && echo @dagrejs/* @codemirror/* @lezer/* @marijn/*) crelt style-mod w3c-keyname \
    $(cd node_modules && echo vega vega-* d3-*) delaunator internmap robust-predicates topojson-client gridstack; do
    printf '==== %s ====\n\n' $name
    cat node_modules/$name/[Ll][Ii][Cc][Ee][Nn][Ss][Ee]*
    echo
done >$to/LICENSES.txt
